package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/exact"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

const answerHelp = `  y [JSON]     run the tool, and hand it this JSON object if there is one
  n [REASON]   do not run it, and tell the agent so
  r VALUE      answer in the tool's place, with JSON or text
  s            skip the question, and type a message`

var errSkipped = errors.New("the approval was skipped")

// askApprovals returns the answers to all that is pending as one input, or nil
// if nothing is, or if any of it is skipped.
func (c *conversation) askApprovals(ctx context.Context) (*sessionrunner.AgentInput, error) {
	pending := c.pending
	if c.pending = nil; len(pending) == 0 {
		return nil, nil
	}
	answers := make([]*sessionrunner.AgentInput, len(pending))
	for i, interrupt := range pending {
		printInterrupt(c.stderr, interrupt)
		answer, err := c.ask(ctx, interrupt)
		if skipped := errors.Is(err, errSkipped) || errors.Is(err, errInterrupted); skipped || errors.Is(err, io.EOF) {
			fmt.Fprintf(c.stderr, "Left %s unanswered.\n", count(len(pending), "request"))
			if skipped {
				return nil, nil
			}
		}
		if err != nil {
			return nil, err
		}
		answers[i] = answer
	}
	return chat.Answers(answers...), nil
}

func (c *conversation) ask(ctx context.Context, interrupt *chat.Interrupt) (*sessionrunner.AgentInput, error) {
	for {
		line, err := c.readLine(ctx, "Approve? y(es), n(o), r(espond), s(kip): ")
		if err != nil {
			return nil, err
		}
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		answer, err := parseAnswer(interrupt, line)
		if err == nil || errors.Is(err, errSkipped) || !c.interactive {
			return answer, err
		}
		c.report(err)
	}
}

// parseAnswer approves only on a plain yes, so that a message which a script
// meant for the agent ("yes, but only half") approves nothing.
func parseAnswer(interrupt *chat.Interrupt, line string) (*sessionrunner.AgentInput, error) {
	word, rest, _ := strings.Cut(line, " ")
	rest = strings.TrimSpace(rest)
	switch strings.ToLower(word) {
	case "y", "yes":
		metadata := map[string]any{}
		if rest == "" || rest[0] == '{' && exact.Unmarshal([]byte(rest), &metadata) == nil {
			metadata["toolApproved"] = true // Genkit's ToolApproval middleware asks for this.
			return interrupt.Restart(metadata), nil
		}
	case "n", "no":
		return interrupt.Respond(strings.TrimSpace("The user denied this call, and it was not run. " + rest)), nil
	case "r", "respond":
		var value any
		switch {
		case rest == "":
		case json.Valid([]byte(rest)) && exact.Unmarshal([]byte(rest), &value) == nil:
			return interrupt.Respond(value), nil
		case rest[0] == '{':
			return nil, usagef("that starts as JSON, and is not: correct it, or put text in double quotes")
		default:
			return interrupt.Respond(rest), nil
		}
	case "s", "skip":
		if rest == "" {
			return nil, errSkipped
		}
	}
	return nil, usagef("%s waits for one of these answers:\n%s", name(interrupt.Name), answerHelp)
}

// reloadPending learns what still waits after answers that may not have arrived.
func (c *conversation) reloadPending(ctx context.Context) {
	ctx, cancel := c.untilCtrlC(ctx)
	defer cancel()
	if snapshot, err := c.chat.Snapshot(ctx); err == nil {
		c.pending = snapshot.Interrupts()
	}
}
