package memory_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows/memory"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

type (
	input   = sessionrunner.AgentInput
	turn    = sessionrunner.TurnContext
	result  = sessionrunner.TurnResult
	handler = sessionrunner.TurnHandler
)

// withModel returns a Genkit whose default model answers with reply.
func withModel(ctx context.Context, reply func(*ai.ModelRequest) (*ai.Message, error)) *genkit.Genkit {
	g := genkit.Init(ctx, genkit.WithDefaultModel("test/model"))
	opts := &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, SystemRole: true, Tools: true}}
	genkit.DefineModelAction(g, "test/model", opts, func(_ context.Context, req *ai.ModelRequest, _ any, _ ai.ModelStreamCallback) (*ai.ModelResponse, error) {
		m, err := reply(req)
		if err != nil {
			return nil, err
		}
		return &ai.ModelResponse{Request: req, Message: m, FinishReason: ai.FinishReasonStop}, nil
	})
	return g
}

func echo(_ context.Context, in *input, t turn) (*result, error) {
	t.Session.AddMessages(ai.NewModelTextMessage("re " + in.Message.Text()))
	return nil, nil
}

func count(_ context.Context, old []*ai.Message) (string, error) {
	return fmt.Sprint(len(old), " messages"), nil
}

func define(t *testing.T, h handler, st store.Store) *runtime.Agent[any] {
	agent := runtime.DefineAgent("test", h, st)
	t.Cleanup(func() { assert.NoError(t, agent.Shutdown(context.Background())) })
	return agent
}

func send(t *testing.T, c *chat.Chat[any], texts ...string) (resp *chat.Response[any]) {
	t.Helper()
	for _, text := range texts {
		var err error
		resp, err = c.Send(t.Context(), text)
		require.NoError(t, err)
	}
	return resp
}

func stored(t *testing.T, c *chat.Chat[any]) string {
	t.Helper()
	snapshot, err := c.Snapshot(t.Context())
	require.NoError(t, err)
	return outline(snapshot.Messages)
}

func stateOf[T any](t *testing.T, c *chat.Chat[any], p *memory.Provider[T]) (state T) {
	t.Helper()
	require.NoError(t, c.View(t.Context(), func(_ context.Context, sess *sessionrunner.Session) (err error) {
		state, err = p.Get(sess)
		return err
	}))
	return state
}

func outline(messages []*ai.Message) string {
	var words []string
	for _, m := range messages {
		switch {
		case memory.IsSummary(m):
			words = append(words, "SUMMARY")
		case m.Content[0].IsToolRequest():
			words = append(words, "CALL")
		case m.Content[0].IsToolResponse():
			words = append(words, "RESULT")
		default:
			words = append(words, m.Text())
		}
	}
	return strings.Join(words, "|")
}
