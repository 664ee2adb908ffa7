package agenttest

import (
	"context"
	"testing"
	"time"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// Handler is [Agent] for a turn handler.
func Handler(t testing.TB, h sessionrunner.TurnHandler, opts ...runtime.Option) *chat.Chat[any] {
	t.Helper()
	return open(t, runtime.DefineAgent("test", h, memstore.New(), opts...))
}

// Agent returns a chat with a new agent named "test", on an empty store in
// memory. The agent is shut down when the test ends.
func Agent[S any](t testing.TB, fn sessionrunner.AgentFunc[S], opts ...runtime.Option) *chat.Chat[S] {
	t.Helper()
	return open(t, runtime.DefineCustomAgent("test", fn, memstore.New(), opts...))
}

func open[S any](t testing.TB, agent *runtime.Agent[S]) *chat.Chat[S] {
	t.Helper()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		if err := agent.Shutdown(ctx); err != nil {
			t.Errorf("agenttest: a turn was still running when the test ended: %v", err)
		}
	})
	return agent.Chat()
}
