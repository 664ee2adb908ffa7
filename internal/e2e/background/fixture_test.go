package background_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

var inSession = chat.WithSessionID("s")

// instance is an agent that counts its turns and echoes. A turn whose text begins
// with "hold" then waits for the test to say how it ends.
type instance struct {
	*runtime.Agent[int]
	url     string      // Empty if it is called in process.
	holding chan string // The snapshot ID of each turn that holds.
	outcome chan error
	stopped chan struct{}
}

func newInstance(st store.Store, opts ...runtime.Option) *instance {
	i := &instance{holding: make(chan string, 8), outcome: make(chan error), stopped: make(chan struct{}, 8)}
	i.Agent = runtime.DefineCustomAgent("agent", sessionrunner.Loop[int](i.turn), st, opts...)
	return i
}

func (i *instance) turn(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	sess, err := sessionrunner.FromContext[int](ctx)
	if err != nil {
		return nil, err
	}
	sess.UpdateCustom(func(n int) int { return n + 1 })
	sess.AddMessages(ai.NewModelTextMessage("re"))
	if !strings.HasPrefix(in.Message.Text(), "hold") {
		return nil, nil
	}
	i.holding <- turn.SnapshotID
	select {
	case err = <-i.outcome:
	case <-ctx.Done():
		i.stopped <- struct{}{}
		err = ctx.Err()
	}
	if in.Message.Text() == "hold+keep" {
		return &sessionrunner.TurnResult{}, err
	}
	return nil, err
}

var errBoom = errors.New("boom")

func start(t *testing.T, remote bool, st store.Store, opts ...runtime.Option) *instance {
	t.Helper()
	i := newInstance(st, opts...)
	if remote {
		server := httptest.NewServer(i.Handler())
		t.Cleanup(server.Close)
		i.url = server.URL + "/agents/agent"
	}
	t.Cleanup(func() { _ = i.Shutdown(t.Context()) }) // The context has ended, so this stops what still runs.
	return i
}

func (i *instance) chat(opts ...chat.Option) *chat.Chat[int] {
	if i.url != "" {
		return chat.Remote[int](i.url, opts...)
	}
	return i.Chat(opts...)
}

func bothWays(t *testing.T, test func(t *testing.T, remote bool)) {
	t.Helper()
	t.Run("in process", func(t *testing.T) { test(t, false) })
	t.Run("over HTTP", func(t *testing.T) { test(t, true) })
}

// everywhere runs a test on two instances that share each backend, called in each way.
func everywhere(t *testing.T, test func(t *testing.T, a, b *instance), opts ...runtime.Option) {
	t.Helper()
	t.Parallel()
	bothWays(t, func(t *testing.T, remote bool) {
		backends.Run(t, func(t *testing.T, open func() store.Store) {
			test(t, start(t, remote, open(), opts...), start(t, remote, open(), opts...))
		})
	})
}

func send(t *testing.T, c *chat.Chat[int], text string) *chat.Response[int] {
	t.Helper()
	reply, err := c.Send(t.Context(), text)
	require.NoError(t, err)
	return reply
}

// detach starts a run that holds, from a context that has ended when it returns.
func (i *instance) detach(t *testing.T, text string) (snapshotID string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	task, err := i.chat(inSession).Detach(ctx, text)
	require.NoError(t, err)
	<-i.holding
	return task.SnapshotID
}

// connect opens a connection to the session, and sends it each text.
func (i *instance) connect(ctx context.Context, texts ...string) (api.BidiJSONConnection, error) {
	conn, err := i.ConnectJSON(ctx, &api.BidiJSONOptions{Init: json.RawMessage(`{"sessionId":"s"}`)})
	for _, text := range texts {
		if err == nil {
			err = conn.Send(json.RawMessage(`{"message":{"content":[{"text":"` + text + `"}]}}`))
		}
	}
	return conn, err
}

func detachConnection(conn api.BidiJSONConnection) (*wire.Output, error) {
	if err := conn.Send(json.RawMessage(`{"detach":true}`)); err != nil {
		return nil, err
	}
	data, err := conn.Output()
	if err != nil {
		return nil, err
	}
	return wire.DecodeOutput(data)
}

func (i *instance) get(t *testing.T, id string) *chat.Snapshot[int] {
	t.Helper()
	snapshot, err := i.chat().Task(id).Get(t.Context())
	require.NoError(t, err)
	return snapshot
}

func (i *instance) wait(t *testing.T, id string) *chat.Snapshot[int] {
	t.Helper()
	snapshot, err := i.chat().Task(id).Wait(t.Context())
	require.NoError(t, err)
	assert.Equal(t, id, snapshot.ID)
	return snapshot
}

func (i *instance) abort(t *testing.T, id string) chat.Status {
	t.Helper()
	status, err := i.chat().Task(id).Abort(t.Context())
	require.NoError(t, err)
	return status
}

// assertTurns checks that a snapshot has the status, and these whole turns.
func assertTurns(t *testing.T, snapshot *chat.Snapshot[int], status chat.Status, inputs ...string) {
	t.Helper()
	var want, got []string
	for _, in := range inputs {
		want = append(want, in, "re")
	}
	for _, m := range snapshot.Messages {
		got = append(got, m.Text())
	}
	assert.Equal(t, status, snapshot.Status)
	assert.Equal(t, want, got)
	assert.Equal(t, len(inputs), snapshot.State)
}

// assertGoesOn checks that the chat's next turn follows these.
func assertGoesOn(t *testing.T, c *chat.Chat[int], inputs ...string) {
	t.Helper()
	snapshot, err := send(t, c, "next").Snapshot(t.Context())
	require.NoError(t, err)
	assertTurns(t, snapshot, chat.StatusCompleted, append(inputs, "next")...)
}
