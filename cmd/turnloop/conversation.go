package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/terminal"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

const (
	recapMessages = 4   // How much of a loaded session is shown.
	resultWidth   = 200 // Of a tool's result, as it streams by.
)

// state fits any agent's custom state.
type state = json.RawMessage

// conversation is a chat with a person at a terminal, or with piped lines.
type conversation struct {
	*app
	chat        *chat.Chat[state]
	lines       *terminal.Lines
	interactive bool
	pending     []*chat.Interrupt // What to ask about before the next message.
}

func (c *conversation) run(ctx context.Context) error {
	named := c.chat.SessionID() != ""
	if err := c.load(ctx); err != nil {
		return err
	}
	err := c.loop(ctx)
	if !named && c.chat.SnapshotID() != "" {
		fmt.Fprintf(c.stderr, "To continue this chat, add --session %s\n", name(c.chat.SessionID()))
	}
	return err
}

// load reads a named session, and with any chat reports a bad URL or option.
func (c *conversation) load(ctx context.Context) error {
	snapshot, err := c.chat.Snapshot(ctx)
	switch {
	case errors.Is(err, chat.ErrNoStore):
		return usagef("this agent has no store, so it keeps no sessions: leave out --session")
	case status.Of(err) == status.NotFound: // Genkit serves no such route for an agent without a store.
		return fmt.Errorf("%w\nCheck the URL. If the agent has no store, leave out --session.", err) //nolint:staticcheck // It is printed as it is.
	case err != nil:
		return err
	}
	c.pending = snapshot.Interrupts()
	if !c.interactive {
		return nil
	}
	fmt.Fprintln(c.stderr, "Type a message. Ctrl-C aborts a turn, and Ctrl-D ends the chat.")
	if snapshot.Status == chat.StatusPending {
		fmt.Fprintln(c.stderr, "A detached run is in progress in this session.")
	}
	if n := len(snapshot.Messages); n > 0 {
		if n > recapMessages {
			fmt.Fprintf(c.stderr, "\n(%s)\n", count(n-recapMessages, "earlier message"))
		}
		printMessages(c.stderr, snapshot.Messages[max(0, n-recapMessages):])
	}
	return nil
}

// loop goes on past a failed turn only for a person: a script's later lines may depend on it.
func (c *conversation) loop(ctx context.Context) error {
	for {
		in, err := c.nextInput(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err = c.turn(ctx, in); err == nil {
			continue
		}
		if !c.interactive || ctx.Err() != nil {
			return err
		}
		c.report(err)
		if in.Resume != nil {
			c.reloadPending(ctx)
		}
	}
}

func (c *conversation) nextInput(ctx context.Context) (*sessionrunner.AgentInput, error) {
	if answers, err := c.askApprovals(ctx); answers != nil || err != nil {
		return answers, err
	}
	for warned := false; ; {
		line, err := c.readLine(ctx, "\n> ")
		switch {
		case errors.Is(err, errInterrupted) && !warned:
			// It may have been meant for a turn that had just ended.
			fmt.Fprintln(c.stderr, "Press Ctrl-C again, or Ctrl-D, to end the chat.")
			warned = true
		case err != nil:
			return nil, err
		case strings.TrimSpace(line) != "":
			return &sessionrunner.AgentInput{Message: ai.NewUserTextMessage(line)}, nil
		}
	}
}

// readLine returns a line of UTF-8. At a terminal, Ctrl-C is errInterrupted.
func (c *conversation) readLine(ctx context.Context, prompt string) (string, error) {
	reading, cancel := c.untilCtrlC(ctx)
	defer cancel()
	for {
		if c.interactive {
			fmt.Fprint(c.stderr, prompt)
		}
		line, err := c.lines.Next(reading)
		if err != nil && c.interactive {
			fmt.Fprintln(c.stderr)
		}
		switch {
		case err != nil && reading.Err() != nil && ctx.Err() == nil:
			return "", errInterrupted
		case err != nil || utf8.ValidString(line):
			return line, err
		}
		if err = exitf(exitBadData, "the line is not UTF-8, so it was not sent"); !c.interactive {
			return "", err
		}
		c.report(err)
	}
}

// untilCtrlC leaves Ctrl-C to end the whole command, unless a person is there to go on.
func (c *conversation) untilCtrlC(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.interactive {
		return c.signals.divert(ctx)
	}
	return context.WithCancel(ctx)
}

// turn streams one turn. One that Ctrl-C aborts is no error.
func (c *conversation) turn(ctx context.Context, in *sessionrunner.AgentInput) error {
	running, cancel := c.untilCtrlC(ctx)
	defer cancel()
	screen := &terminal.Screen{Text: c.stdout, Events: c.stderr}
	defer screen.EndLine()
	for chunk, err := range c.chat.SendInputStream(running, in) {
		var failed *chat.TurnError
		switch {
		case err == nil:
			c.print(screen, chunk)
		case running.Err() == nil && errors.As(err, &failed):
			return exitf(exitFailure, "turn %s: %w", failed.FinishReason, failed.Err)
		case running.Err() == nil, ctx.Err() != nil:
			return err
		case errors.Is(err, chat.ErrOutcomeUnknown):
			screen.Event("aborted", "the agent did not confirm that, so the turn may have gone on")
		default:
			screen.Event("aborted", "the turn was stopped")
		}
	}
	return nil
}

func (c *conversation) print(screen *terminal.Screen, chunk *chat.Chunk[state]) {
	terminal.Print(screen, chunk)
	for _, result := range chunk.ToolResults() {
		screen.Event("result", clip(resultText(result), resultWidth))
	}
	if chunk.Artifact != nil {
		screen.Event("artifact", name(chunk.Artifact.Name))
	}
	reply := chunk.Response
	if reply == nil {
		return
	}
	if reply.Message != nil {
		for _, p := range reply.Message.Content {
			if p.IsMedia() || p.IsData() {
				screen.Event("attached", partText(p))
			}
		}
	}
	c.pending = reply.Interrupts()
	if reason := reply.FinishReason; reason != sessionrunner.FinishReasonStop && len(c.pending) == 0 {
		screen.Event("finish reason", string(reason))
	}
}
