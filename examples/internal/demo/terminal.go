package demo

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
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

// printReply prints the events as they arrive, and the reply at the end if none
// of it was streamed.
func printReply[S any](ctx context.Context, c *chat.Chat[S], line string, out io.Writer) (resp *chat.Response[S], _ error) {
	s, streamed := screen{out: out}, false
	defer s.endLine()
	for chunk, err := range c.SendStream(ctx, line) {
		if err != nil {
			return nil, err
		}
		s.event("member", chunk.Author())
		s.write("[thinking] ", chunk.Reasoning())
		s.write("", chunk.Text())
		for _, call := range chunk.ToolCalls() {
			s.event("tool", call.Name+" "+asJSON(call.Input))
		}
		if widget := chunk.Widget(); widget != nil {
			s.event("widget", widget.Name+" "+asJSON(widget.Data))
		}
		s.event("problem", chunk.Problem())
		streamed = streamed || chunk.Text() != ""
		resp = chunk.Response
	}
	if !streamed {
		s.write("", resp.Text())
	}
	return resp, nil
}

// screen starts a new line whenever the kind of output changes.
type screen struct {
	out     io.Writer
	label   string // Of the line being written.
	midLine bool
}

func (s *screen) write(label, text string) {
	if text = Printable(text); text == "" {
		return
	}
	if label != s.label {
		s.endLine()
	}
	if !s.midLine {
		fmt.Fprint(s.out, label)
	}
	fmt.Fprint(s.out, text)
	s.label, s.midLine = label, !strings.HasSuffix(text, "\n")
}

func (s *screen) event(kind, text string) {
	if text != "" {
		s.write("["+kind+"] ", text+"\n")
	}
}

func (s *screen) endLine() {
	if s.midLine {
		fmt.Fprintln(s.out)
		s.midLine = false
	}
}

func asJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		return fmt.Sprint(v)
	}
	return string(data)
}

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
