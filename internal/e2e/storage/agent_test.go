package storage_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

const (
	agentName = "keeper"
	sessionID = "alice-1"
	// patience bounds waits that only a bug makes long.
	patience = time.Minute
)

var inSession = chat.WithSessionID(sessionID)

// newAgent defines an instance whose lease, unless opts shorten it, outlasts any test.
func newAgent[S any](name string, st store.Store, fn sessionrunner.AgentFunc[S], opts ...runtime.Option) *runtime.Agent[S] {
	defaults := []runtime.Option{runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithLease(10 * patience)}
	return runtime.DefineCustomAgent(name, fn, st, append(defaults, opts...)...)
}

// startFunc starts an instance with a cold cache, and shuts it down with the test.
func startFunc[S any](t *testing.T, name string, st store.Store, fn sessionrunner.AgentFunc[S], opts ...runtime.Option) *runtime.Agent[S] {
	agent := newAgent(name, st, fn, opts...)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		assert.NoError(t, agent.Shutdown(ctx))
	})
	return agent
}

func startAs[S any](t *testing.T, name string, st store.Store, h sessionrunner.TurnHandler, opts ...runtime.Option) *runtime.Agent[S] {
	return startFunc(t, name, st, sessionrunner.Loop[S](h), opts...)
}

func start(t *testing.T, st store.Store, h sessionrunner.TurnHandler, opts ...runtime.Option) *runtime.Agent[any] {
	return startAs[any](t, agentName, st, h, opts...)
}

// count answers "turn N", counted from the history that it was given.
func count(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	turn.Session.AddMessages(ai.NewModelTextMessage(turnText(turn.Session.MessageCount()/2 + 1)))
	return nil, nil
}

func turnText(n int) string { return fmt.Sprintf("turn %d", n) }

// countAfter is count, but first calls hook if the input is text.
func countAfter(text string, hook func()) sessionrunner.TurnHandler {
	return func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		if in.Message.Text() == text {
			hook()
		}
		return count(ctx, in, turn)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func await[T any](t *testing.T, signal <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-signal:
	case <-time.After(patience):
		t.Fatal("the signal never came")
	}
	return value
}

func send[S any](t *testing.T, agent *runtime.Agent[S], text string) *chat.Response[S] {
	t.Helper()
	reply, err := agent.Chat(inSession).Send(bounded(t), text)
	require.NoError(t, err)
	return reply
}

func texts(messages []*ai.Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Text())
	}
	return all
}

// requireTurns checks, on a cold instance, that the session is exactly these
// inputs with count's replies, in one chain. It returns the snapshots' IDs.
func requireTurns(t *testing.T, st store.Store, inputs ...string) (ids []string) {
	t.Helper()
	c := start(t, st, count).Chat(inSession)
	var want []string
	for i, input := range inputs {
		want = append(want, input, turnText(i+1))
	}
	head, err := c.Snapshot(bounded(t))
	require.NoError(t, err)
	require.Equal(t, want, texts(head.Messages))

	snapshots, err := c.Snapshots(bounded(t))
	require.NoError(t, err)
	require.Len(t, snapshots, len(inputs))
	parent := ""
	for i, snapshot := range snapshots {
		require.Equal(t, parent, snapshot.ParentID, "the parent of snapshot %d", i)
		parent, ids = snapshot.ID, append(ids, snapshot.ID)
	}
	require.Equal(t, parent, head.ID)
	return ids
}
