package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/terminal"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Talk sends each line of in that is not blank, and streams the replies to out,
// until in or ctx ends. A turn that fails is reported and the next one goes
// ahead; the error at the end counts them, so that a script can tell.
func Talk[S any](ctx context.Context, c *chat.Chat[S], in io.Reader, out io.Writer) error {
	prompt := ""
	if terminal.Is(in) {
		prompt = "> "
		fmt.Fprintln(out, "Type a message. Ctrl-D or Ctrl-C ends the chat.")
		defer fmt.Fprintln(out)
	}
	lines, turns, failed := terminal.NewLines(in), 0, 0
	for {
		fmt.Fprint(out, prompt)
		line, err := lines.Next(ctx)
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

// printReply prints the turn as it arrives.
func printReply[S any](ctx context.Context, c *chat.Chat[S], line string, out io.Writer) (resp *chat.Response[S], _ error) {
	screen := &terminal.Screen{Text: out, Events: out}
	defer screen.EndLine()
	for chunk, err := range c.SendStream(ctx, line) {
		if err != nil {
			return nil, err
		}
		terminal.Print(screen, chunk)
		resp = chunk.Response
	}
	return resp, nil
}
