package terminal

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Is reports whether a reader or a writer is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Lines reads lines of any length.
type Lines struct {
	r       *bufio.Reader
	pending chan line // Of the read under way, if there is one.
}

type line struct {
	text string
	err  error
}

// NewLines returns the lines of r, which nothing else may read from now on.
func NewLines(r io.Reader) *Lines { return &Lines{r: bufio.NewReader(r)} }

// Next returns a line without its ending or a byte order mark. A read from a
// terminal cannot be interrupted, so if ctx ends it is left for the next call.
func (l *Lines) Next(ctx context.Context) (string, error) {
	if l.pending == nil {
		pending := make(chan line, 1)
		l.pending = pending
		go func() {
			text, err := l.r.ReadString('\n')
			pending <- line{text, err}
		}()
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case got := <-l.pending:
		l.pending = nil
		if got.err != nil && (got.text == "" || !errors.Is(got.err, io.EOF)) {
			return "", got.err
		}
		return strings.TrimRight(strings.TrimPrefix(got.text, "\uFEFF"), "\r\n"), nil
	}
}
