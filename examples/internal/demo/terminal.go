package demo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Talk sends each line of in that is not blank, and streams the replies to out,
// until in or ctx ends. A turn that fails is reported and the next one goes
// ahead; the error at the end counts them, so that a script can tell.
func Talk[S any](ctx context.Context, c *chat.Chat[S], in io.Reader, out io.Writer) error {
	prompt := ""
	if isTerminal(in) {
		prompt = "> "
		fmt.Fprintln(out, "Type a message. Ctrl-D or Ctrl-C ends the chat.")
		defer fmt.Fprintln(out)
	}
	lines, turns, failed := bufio.NewReader(in), 0, 0
	for {
		fmt.Fprint(out, prompt)
		line, err := readLine(ctx, lines)
		switch {
		case errors.Is(err, io.EOF) && failed > 0:
			return fmt.Errorf("%d of %d turns failed", failed, turns)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("reading the input: %w", err)
		case strings.TrimSpace(line) == "":
			continue
		}
		turns++
		if err := takeTurn(ctx, c, line, out); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failed++
			report(err)
		}
	}
}

func takeTurn[S any](ctx context.Context, c *chat.Chat[S], line string, out io.Writer) error {
	if !utf8.ValidString(line) {
		return errors.New("the line is not UTF-8, so it was not sent")
	}
	resp, err := printReply(ctx, c, line, out)
	if err != nil {
		return err
	}
	if resp.FinishReason != sessionrunner.FinishReasonStop {
		fmt.Fprintf(out, "[finish reason: %s]\n", Printable(string(resp.FinishReason)))
	}
	if resp.SnapshotID == "" {
		return nil
	}
	parent, err := parentOf(ctx, resp)
	if err != nil {
		return fmt.Errorf("the turn was saved as %s, but reading it back failed: %w", resp.SnapshotID, err)
	}
	fmt.Fprintln(out, Printable(fmt.Sprintf("[snapshot %s, parent %s]", resp.SnapshotID, cmp.Or(parent, "none"))))
	return nil
}

func parentOf[S any](ctx context.Context, resp *chat.Response[S]) (string, error) {
	snapshot, err := resp.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	return snapshot.ParentID, nil
}

// printReply prints the text as it arrives, or at the end if none was streamed.
func printReply[S any](ctx context.Context, c *chat.Chat[S], line string, out io.Writer) (resp *chat.Response[S], _ error) {
	last := ""
	write := func(text string) {
		if text = Printable(text); text != "" {
			fmt.Fprint(out, text)
			last = text
		}
	}
	defer func() {
		if last != "" && !strings.HasSuffix(last, "\n") {
			fmt.Fprintln(out)
		}
	}()
	for chunk, err := range c.SendStream(ctx, line) {
		if err != nil {
			return nil, err
		}
		write(chunk.Text())
		resp = chunk.Response
	}
	if last == "" {
		write(resp.Text())
	}
	return resp, nil
}

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
