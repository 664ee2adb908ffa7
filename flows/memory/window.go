package memory

import (
	"context"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Window shows next only the latest turns that fit the limit. What is stored
// stays whole, and next shares the session's slots.
//
// The window opens at a user's message, and never parts a tool call from its
// result. Whatever the limit, it holds the leading system messages and summary,
// the current input, and a paused message with the input that led to it.
//
// Window panics if next is nil or the limit is the zero Limit.
func Window(next sessionrunner.TurnHandler, limit Limit) sessionrunner.TurnHandler {
	if next == nil || limit.cost == nil {
		panic("turnloop: memory.Window needs a handler, and a limit from Messages or Tokens")
	}
	return func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		view := func(history []*ai.Message) []*ai.Message {
			from, to := limit.cut(history, hasMessage(in))
			return slices.Delete(history, from, to)
		}
		names := namesInUse(ctx, turn.Session)
		inside := func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			return next(withNamesInUse(ctx, turn.Session, names), in, turn)
		}
		return sessionrunner.Scope("window", view, inside, sessionrunner.WithSharedSlots())(ctx, in, turn)
	}
}

func hasMessage(in *sessionrunner.AgentInput) bool { return in != nil && in.Message != nil }
