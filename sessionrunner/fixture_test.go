package sessionrunner_test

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

type (
	input   = sessionrunner.AgentInput
	turn    = sessionrunner.TurnContext
	result  = sessionrunner.TurnResult
	session = sessionrunner.SessionRunner[notes]
)

type notes struct {
	Count int `json:"count"`
	Extra any `json:"extra,omitempty"`
}

var errBoom = errors.New("boom")

// bothModes runs a test with a store, and with state that the caller holds.
func bothModes(t *testing.T, test func(t *testing.T, st store.Store)) {
	t.Helper()
	t.Run("stored", func(t *testing.T) { test(t, memstore.New()) })
	t.Run("held", func(t *testing.T) { test(t, nil) })
}

// define makes an agent of a handler that gets the typed session and the input's text.
func define(st store.Store, h func(ctx context.Context, s *session, text string) (*result, error), opts ...runtime.Option) *runtime.Agent[notes] {
	return runtime.DefineCustomAgent("agent", func(ctx context.Context, s *session) (*sessionrunner.AgentResult, error) {
		err := s.Run(ctx, func(ctx context.Context, in *input, _ turn) (*result, error) { return h(ctx, s, in.Message.Text()) })
		return s.Result(), err
	}, st, opts...)
}

// echo counts the turn and replies. On the text "fail" it then rolls back.
func echo(_ context.Context, s *session, text string) (*result, error) {
	s.UpdateCustom(func(n notes) notes { n.Count++; return n })
	s.AddMessages(ai.NewModelTextMessage("re:" + text))
	if text == "fail" {
		return nil, errBoom
	}
	return nil, nil
}

func send[S any](t *testing.T, c *chat.Chat[S], text string) *chat.Response[S] {
	t.Helper()
	reply, err := c.Send(t.Context(), text)
	require.NoError(t, err)
	return reply
}

func snapshot[S any](t *testing.T, c *chat.Chat[S]) *chat.Snapshot[S] {
	t.Helper()
	s, err := c.Snapshot(t.Context())
	require.NoError(t, err)
	return s
}

func history[S any](t *testing.T, c *chat.Chat[S]) []string {
	t.Helper()
	return texts(snapshot(t, c).Messages)
}

func texts(messages []*ai.Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Text())
	}
	return all
}
