package demo

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
)

// readLine returns the next line, of any length, without its ending or a byte
// order mark. A read from a terminal cannot be interrupted, so once ctx ends
// the read is left behind, and r must not be used again.
func readLine(ctx context.Context, r *bufio.Reader) (string, error) {
	var (
		line string
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		line, err = r.ReadString('\n')
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-done:
	}
	if err != nil && (line == "" || !errors.Is(err, io.EOF)) {
		return "", err
	}
	return strings.TrimRight(strings.TrimPrefix(line, "\uFEFF"), "\r\n"), nil
}
