package fleet_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

var (
	inSession = chat.WithSessionID("s")
	errBoom   = errors.New("boom")
)

type callerKey struct{}

// held is what a turn knows while it is inside its second step.
type held struct {
	Text, Turn, Owner string
	Caller            any    // A value of the caller's context.
	First             string // The first step's result, which is its key.
	RanFirst          bool
	Second            string // The second step's key.
}

// instance is an agent that echoes. A turn whose text begins with "hold" first
// takes two steps, and waits in the second for the test to say how it ends.
type instance struct {
	*runtime.Agent[any]
	store   *watched
	runs    atomic.Int64
	holding chan held
	outcome chan error
	stopped chan struct{}
}

func newInstance(st store.Store, opts ...runtime.Option) *instance {
	i := &instance{store: watch(st), holding: make(chan held, 64), outcome: make(chan error), stopped: make(chan struct{}, 64)}
	i.Agent = runtime.DefineAgent("agent", i.turn, i.store, opts...)
	return i
}

func start(t testing.TB, st store.Store, opts ...runtime.Option) *instance {
	i := newInstance(st, opts...)
	t.Cleanup(func() { _ = i.Shutdown(ended()) })
	return i
}

func (i *instance) turn(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	i.runs.Add(1)
	text := in.Message.Text()
	if text == "fail" {
		return nil, errBoom
	}
	if strings.HasPrefix(text, "hold") {
		if err := i.hold(ctx, held{Text: text, Turn: turn.SnapshotID, Owner: turn.Session.Owner(), Caller: ctx.Value(callerKey{})}); err != nil {
			return nil, err
		}
	}
	turn.Session.AddMessages(ai.NewModelTextMessage("re " + text))
	return nil, turn.Session.SendModelChunk(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{ai.NewTextPart("re " + text)}})
}

func (i *instance) hold(ctx context.Context, h held) (err error) {
	h.First, err = sessionrunner.Step(ctx, "first", func(_ context.Context, key string) (string, error) {
		h.RanFirst = true
		return key, nil
	})
	if err != nil {
		return err
	}
	_, err = sessionrunner.Step(ctx, "second", func(ctx context.Context, key string) (bool, error) {
		h.Second = key
		i.holding <- h
		select {
		case err := <-i.outcome:
			return true, err
		case <-ctx.Done():
			i.stopped <- struct{}{}
			return false, ctx.Err()
		}
	})
	return err
}

type fullStore interface {
	store.Store
	store.Notifier
	store.Worklist
}

// watched is a real store that reports each new ticket, and can lose the replies to renewals.
type watched struct {
	fullStore
	tickets sync.Map
	queued  chan struct{}
	deaf    atomic.Bool
}

func watch(st store.Store) *watched {
	full, _ := st.(fullStore)
	return &watched{fullStore: full, queued: make(chan struct{}, 4096)}
}

func (w *watched) Acquire(ctx context.Context, key store.Key, bid store.Bid) (store.View, error) {
	view, err := w.fullStore.Acquire(ctx, key, bid)
	if err == nil && !view.Granted && bid.Queue > 0 {
		if _, seen := w.tickets.LoadOrStore(bid.Token, true); !seen {
			w.queued <- struct{}{}
		}
	}
	return view, err
}

func (w *watched) Renew(ctx context.Context, key store.Key, token string, ttl time.Duration) (bool, error) {
	if w.deaf.Load() {
		_, err := w.fullStore.Renew(ctx, key, token, time.Minute)
		return false, errors.Join(store.ErrUnavailable, err)
	}
	return w.fullStore.Renew(ctx, key, token, ttl)
}

// onPairs runs a test on two instances that share each backend.
func onPairs(t *testing.T, test func(t *testing.T, a, b *instance), opts ...runtime.Option) {
	t.Helper()
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		test(t, start(t, open(), opts...), start(t, open(), opts...))
	})
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// sending is a send under way. Calling it waits for the outcome.
type sending func() (*chat.Response[any], error)

func begin(ctx context.Context, c *chat.Chat[any], text string, opts ...chat.SendOption) sending {
	wait := sync.OnceValues(func() (*chat.Response[any], error) { return c.Send(ctx, text, opts...) })
	go wait() //nolint:errcheck // The caller gets the outcome.
	return wait
}

func (s sending) ok(t testing.TB) *chat.Response[any] {
	t.Helper()
	reply, err := s()
	require.NoError(t, err)
	return reply
}

func (s sending) err() error {
	_, err := s()
	return err
}

func (i *instance) send(t testing.TB, text string, opts ...chat.SendOption) sending {
	return begin(t.Context(), i.Chat(inSession), text, opts...)
}

// occupy returns once a turn holds the session.
func (i *instance) occupy(t testing.TB, opts ...chat.SendOption) (sending, held) {
	s := i.send(t, "hold", opts...)
	return s, <-i.holding
}

// enqueue returns once the send has its place in line.
func (i *instance) enqueue(t testing.TB, text string, opts ...chat.SendOption) sending {
	s := i.send(t, text, opts...)
	<-i.store.queued
	return s
}

// detach returns once a detached run holds the session.
func (i *instance) detach(t testing.TB, opts ...chat.SendOption) (snapshotID string, _ held) {
	t.Helper()
	task, err := i.Chat(inSession).Detach(t.Context(), "hold", opts...)
	require.NoError(t, err)
	return task.SnapshotID, <-i.holding
}

func (i *instance) requireSettles(t testing.TB, snapshotID string, want chat.Status) {
	t.Helper()
	snapshot, err := i.Chat().Task(snapshotID).Wait(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, snapshot.Status, "its error: %v", snapshot.Err)
}

// requireTurns checks that the session's head has these whole turns and no others.
func (i *instance) requireTurns(t testing.TB, inputs ...string) {
	t.Helper()
	snapshot, err := i.Chat(inSession).Snapshot(t.Context())
	require.NoError(t, err)
	var want, got []string
	for _, in := range inputs {
		want = append(want, in, "re "+in)
	}
	for _, m := range snapshot.Messages {
		got = append(got, m.Text())
	}
	require.Equal(t, want, got)
}

// requireResumed checks that a turn's second attempt skipped the finished step,
// and ran the unfinished one with the same key.
func requireResumed(t *testing.T, before, after held) {
	t.Helper()
	require.True(t, before.RanFirst)
	require.False(t, after.RanFirst, "a finished step ran again")
	require.Equal(t, before.First, after.First)
	require.Equal(t, before.Second, after.Second)
	require.NotEqual(t, after.First, after.Second)
}
