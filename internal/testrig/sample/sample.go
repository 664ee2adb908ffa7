package sample

import (
	"context"
	"errors"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// Notes is the custom state.
type Notes struct {
	Count int `json:"count"`
	Extra any `json:"extra,omitempty"`
}

// ErrBoom is how [Echo] fails.
var ErrBoom = errors.New("boom")

// BothModes runs a test with a store, and with state that the caller holds.
func BothModes(t *testing.T, test func(t *testing.T, st store.Store)) {
	t.Helper()
	t.Run("stored", func(t *testing.T) { test(t, memstore.New()) })
	t.Run("held", func(t *testing.T) { test(t, nil) })
}

// Define makes an agent of a handler that gets the typed session and the input's text.
func Define(st store.Store, h func(ctx context.Context, s *sessionrunner.SessionRunner[Notes], text string) (*sessionrunner.TurnResult, error), opts ...runtime.Option) *runtime.Agent[Notes] {
	return runtime.DefineCustomAgent("agent", func(ctx context.Context, s *sessionrunner.SessionRunner[Notes]) (*sessionrunner.AgentResult, error) {
		err := s.Run(ctx, func(ctx context.Context, in *sessionrunner.AgentInput, _ sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			return h(ctx, s, in.Message.Text())
		})
		return s.Result(), err
	}, st, opts...)
}

// Echo counts the turn and replies. On the text "fail" it then rolls back.
func Echo(_ context.Context, s *sessionrunner.SessionRunner[Notes], text string) (*sessionrunner.TurnResult, error) {
	s.UpdateCustom(func(n Notes) Notes { n.Count++; return n })
	s.AddMessages(ai.NewModelTextMessage("re:" + text))
	if text == "fail" {
		return nil, ErrBoom
	}
	return nil, nil
}

// Send runs a turn that must succeed.
func Send[S any](t *testing.T, c *chat.Chat[S], text string) *chat.Response[S] {
	t.Helper()
	reply, err := c.Send(t.Context(), text)
	require.NoError(t, err)
	return reply
}

// Snapshot returns what the chat would continue.
func Snapshot[S any](t *testing.T, c *chat.Chat[S]) *chat.Snapshot[S] {
	t.Helper()
	s, err := c.Snapshot(t.Context())
	require.NoError(t, err)
	return s
}

// History returns the texts of that snapshot.
func History[S any](t *testing.T, c *chat.Chat[S]) []string {
	t.Helper()
	return Texts(Snapshot(t, c).Messages)
}

// Texts returns the text of each message.
func Texts(messages []*ai.Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Text())
	}
	return all
}
