package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

const maxWords = 8

// echo is a member with no model. Events are only streamed; what it adds to the
// session is its reply.
func echo(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	sess := turn.Session
	words := strings.Fields(sess.LastMessage().Text())
	if err := errors.Join(
		sess.SendThinking(ctx, "No model is needed for this."),
		sess.SendToolCall(ctx, "count", map[string]any{"words": words}),
		sess.SendWidget(ctx, "counter", map[string]any{"words": len(words)}),
	); err != nil {
		return nil, err
	}
	if len(words) > maxWords {
		words = words[:maxWords]
		if err := sess.SendProblem(ctx, fmt.Sprintf("That is too long, so I echo only %d words.", maxWords)); err != nil {
			return nil, err
		}
	}
	reply := "Echo: " + strings.Join(words, " ")
	sess.AddMessages(ai.NewModelTextMessage(reply))
	return &sessionrunner.TurnResult{}, sess.SendText(ctx, reply)
}
