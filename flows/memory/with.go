package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// With runs the providers' Before hooks in order, then next, then their After
// hooks in reverse. What they add reaches next as its context's [flows.Extra].
//
// A hook's error rolls the turn back. Only if next has answered an interrupt, or
// has itself failed with a result, is its work saved, as a failed turn.
//
// With panics if an argument is nil or two providers have one name. If the other
// is in an enclosing With, and would share its state, the turn fails.
func With(next sessionrunner.TurnHandler, providers ...AnyProvider) sessionrunner.TurnHandler {
	if next == nil {
		panic("turnloop: memory.With was given a nil handler")
	}
	providers = slices.Clone(providers)
	var names []string
	for _, p := range providers {
		if p == nil || reflect.ValueOf(p).IsZero() {
			panic("turnloop: memory.With was given a nil provider")
		}
		if slices.Contains(names, p.Name()) {
			panic(fmt.Sprintf("turnloop: two context providers are named %q", p.Name()))
		}
		names = append(names, p.Name())
	}
	return func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		taken := namesInUse(ctx, turn.Session)
		for _, name := range names {
			if slices.Contains(taken, name) {
				return nil, status.Errorf(status.ErrFailedPrecondition, "two nested context providers are named %q: rename one", name)
			}
		}
		return provide(withNamesInUse(ctx, turn.Session, slices.Concat(taken, names)), in, turn, next, providers)
	}
}

func provide(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext, next sessionrunner.TurnHandler, providers []AnyProvider) (result *sessionrunner.TurnResult, err error) {
	out := Outcome{Request: Request{TurnContext: turn, Input: in}}
	out.Message, _ = lastWhere(turn.Session, isUser)

	inner := ctx
	for i, p := range providers {
		extra, hookErr := p.before(ctx, out.Request)
		if hookErr != nil {
			providers, err = providers[:i], fmt.Errorf("context provider %q, before the turn: %w", p.Name(), hookErr)
			break
		}
		inner = flows.WithExtra(inner, extra)
	}
	if err == nil {
		start := markEnd(turn.Session)
		if result, err = next(inner, in, turn); result != nil && len(result.Messages) > 0 {
			result, err = takeIn(ctx, in, turn, result, err)
		}
		out.Reply = start.since(turn.Session)
		if result != nil && result.Reply != nil && !slices.ContainsFunc(out.Reply, equalTo(result.Reply)) {
			out.Reply = append(out.Reply, result.Reply)
		}
	}

	out.FinishReason, out.Err = ending(result, err)
	keep := result != nil && (out.Err != nil || in != nil && in.Resume != nil)
	for _, p := range slices.Backward(providers) {
		if hookErr := p.after(ctx, out); hookErr != nil {
			out.FinishReason = sessionrunner.FinishReasonFailed
			out.Err = errors.Join(out.Err, fmt.Errorf("context provider %q, after the turn: %w", p.Name(), hookErr))
			if result, err = nil, out.Err; keep {
				result = &sessionrunner.TurnResult{FinishReason: sessionrunner.FinishReasonFailed}
			}
		}
	}
	return result, err
}

// takeIn moves a result's messages into the session, by the runtime's own rules.
// The handler itself runs outside the scope, which would undo its SetMessages.
func takeIn(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext, result *sessionrunner.TurnResult, err error) (*sessionrunner.TurnResult, error) {
	return sessionrunner.Scope("reply", nil, func(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		return result, err
	})(ctx, in, turn)
}

func ending(result *sessionrunner.TurnResult, err error) (sessionrunner.FinishReason, error) {
	switch {
	case result != nil && result.FinishReason == sessionrunner.FinishReasonInterrupted:
		return result.FinishReason, nil
	case err != nil:
		return sessionrunner.FinishReasonFailed, err
	case result == nil:
		return sessionrunner.FinishReasonStop, nil
	}
	return cmp.Or(result.FinishReason, sessionrunner.FinishReasonStop), nil
}

// mark is a place in a history that is still found after older messages have
// been rewritten: so many messages past one of the user's.
type mark struct {
	anchor *ai.Message
	past   int
}

func markEnd(sess *sessionrunner.Session) mark {
	anchor, later := lastWhere(sess, isUser)
	return mark{anchor, len(later)}
}

func (k mark) since(sess *sessionrunner.Session) []*ai.Message {
	found, later := lastWhere(sess, equalTo(k.anchor))
	if found == nil && k.anchor != nil { // The handler edited or removed it.
		_, later = lastWhere(sess, isUser)
	}
	return later[min(k.past, len(later)):]
}

func equalTo(want *ai.Message) func(*ai.Message) bool {
	return func(m *ai.Message) bool { return reflect.DeepEqual(m, want) }
}

// lastWhere returns the last message that matches, or nil, and those after it.
// It reads no more of a long history than it has to.
func lastWhere(sess *sessionrunner.Session, match func(*ai.Message) bool) (found *ai.Message, later []*ai.Message) {
	for n := 4; ; n *= 4 {
		tail := sess.LastMessages(n)
		if i := lastIndex(tail, match); i >= 0 {
			return tail[i], tail[i+1:]
		}
		if len(tail) < n {
			return nil, tail
		}
	}
}

// namesKey leads to the names of the providers that use a session's slots.
type namesKey struct{ session *sessionrunner.Session }

func namesInUse(ctx context.Context, sess *sessionrunner.Session) []string {
	names, _ := ctx.Value(namesKey{sess}).([]string)
	return names
}

func withNamesInUse(ctx context.Context, sess *sessionrunner.Session, names []string) context.Context {
	return context.WithValue(ctx, namesKey{sess}, names)
}
