package storage_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

func TestConcurrentSendsOverTwoInstancesMakeOneChain(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		const sends = 50
		agents := []*runtime.Agent[any]{start(t, open(), count), start(t, open(), count)}
		ctx := bounded(t)
		replies, errs := make([]*chat.Response[any], sends), make([]error, sends)
		var wg sync.WaitGroup
		for i := range sends {
			wg.Go(func() { replies[i], errs[i] = agents[i%2].Chat(inSession).Send(ctx, fmt.Sprint("send ", i)) })
		}
		wg.Wait()
		require.NoError(t, errors.Join(errs...))

		inputs, ids := make([]string, sends), make([]string, sends)
		for i, reply := range replies {
			var n int
			_, err := fmt.Sscanf(reply.Text(), "turn %d", &n)
			require.NoError(t, err)
			require.Empty(t, inputs[n-1], "two sends were turn %d", n)
			inputs[n-1], ids[n-1] = fmt.Sprint("send ", i), reply.SnapshotID
		}
		assert.Equal(t, ids, requireTurns(t, open(), inputs...))
	})
}

func TestSilentHandlerKeepsTheSessionForFiveLeases(t *testing.T) {
	t.Parallel()
	const lease = time.Second
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		t.Parallel()
		var runs atomic.Int32
		began := make(chan struct{})
		handler := countAfter("slow", func() {
			if runs.Add(1) == 1 {
				close(began)
			}
			time.Sleep(5 * lease)
		})
		a := start(t, open(), handler, runtime.WithLease(lease))
		b := start(t, open(), handler, runtime.WithLease(lease))
		ctx, slow := bounded(t), make(chan error, 1)
		go func() {
			_, err := a.Chat(inSession).Send(ctx, "slow")
			slow <- err
		}()
		await(t, began)

		send(t, b, "waiting")
		require.NoError(t, await(t, slow))
		assert.EqualValues(t, 1, runs.Load())
		requireTurns(t, open(), "slow", "waiting")
	})
}

func TestCommitOrderDecidesTheHeadWhenClocksDisagree(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
		clocks := []time.Time{noon, noon.Add(-time.Hour)}
		var agents []*runtime.Agent[any]
		for _, now := range clocks {
			agents = append(agents, start(t, open(), count, runtime.WithClock(func() time.Time { return now })))
		}
		var inputs, ids []string
		for i := range 10 {
			inputs = append(inputs, fmt.Sprint("send ", i))
			ids = append(ids, send(t, agents[i%2], inputs[i]).SnapshotID)
		}
		assert.Equal(t, ids, requireTurns(t, open(), inputs...))

		snapshots, err := agents[0].Chat(inSession).Snapshots(bounded(t))
		require.NoError(t, err)
		for i, snapshot := range snapshots {
			assert.WithinDuration(t, clocks[i%2], snapshot.CreatedAt, 0)
		}
	})
}

func TestAgentsAndOwnersWithOneSessionIDShareNothing(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		type ownerKey struct{}
		owned := runtime.WithOwner(func(ctx context.Context) (string, error) {
			owner, _ := ctx.Value(ownerKey{}).(string)
			return owner, nil
		})
		type session struct {
			agent      *runtime.Agent[any]
			owner      string
			snapshotID string
		}
		as := func(s *session) context.Context { return context.WithValue(bounded(t), ownerKey{}, s.owner) }
		// Joined by a colon, the first agent and owner would read as the last.
		var sessions []*session
		for _, name := range []string{"a", "a:b"} {
			agent := startAs[any](t, name, open(), count, owned)
			sessions = append(sessions, &session{agent: agent, owner: "b:c"}, &session{agent: agent, owner: "c"})
		}
		for range 2 {
			for i, s := range sessions {
				reply, err := s.agent.Chat(inSession).Send(as(s), fmt.Sprint("from ", i))
				require.NoError(t, err)
				s.snapshotID = reply.SnapshotID
			}
		}

		for i, s := range sessions {
			head, err := startAs[any](t, s.agent.Name(), open(), count, owned).Chat(inSession).Snapshot(as(s))
			require.NoError(t, err)
			own := fmt.Sprint("from ", i)
			assert.Equal(t, []string{own, "turn 1", own, "turn 2"}, texts(head.Messages))
			for _, other := range sessions {
				if other == s {
					continue
				}
				c := s.agent.Chat(chat.WithSnapshotID(other.snapshotID))
				_, err = c.Snapshot(as(s))
				require.ErrorIs(t, err, chat.ErrNotFound)
				_, err = c.Send(as(s), "hello")
				require.ErrorIs(t, err, chat.ErrNotFound)
			}
		}
	})
}

func TestLateWorkOfAHandlerThatIgnoresItsContextIsDiscarded(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		opts   []runtime.Option
		cancel bool
		want   error
	}{
		"turn timeout":   {opts: []runtime.Option{runtime.WithTurnTimeout(200 * time.Millisecond)}, want: chat.ErrTurnTimeout},
		"caller cancels": {cancel: true, want: chat.ErrAborted},
	} {
		t.Run(name, func(t *testing.T) {
			backends.Run(t, func(t *testing.T, open func() store.Store) {
				ctx, cancel := context.WithCancel(bounded(t))
				defer cancel()
				release, returned := make(chan struct{}), make(chan struct{})
				stubborn := sessionrunner.Loop[any](countAfter("late", func() {
					if tc.cancel {
						cancel()
					}
					select {
					case <-release:
					case <-t.Context().Done():
					}
				}))
				late := startFunc(t, agentName, open(), func(ctx context.Context, sess *sessionrunner.SessionRunner[any]) (*sessionrunner.AgentResult, error) {
					defer close(returned)
					return stubborn(ctx, sess)
				}, tc.opts...)
				other := start(t, open(), count)
				first := send(t, other, "first")

				// The handler is still blocked when the send returns, and when the next turn runs.
				failed := make(chan error, 1)
				go func() {
					_, err := late.Chat(inSession).Send(ctx, "late")
					failed <- err
				}()
				err := await(t, failed)
				require.ErrorIs(t, err, tc.want)
				var turnErr *chat.TurnError
				require.ErrorAs(t, err, &turnErr)
				assert.Equal(t, first.SnapshotID, turnErr.SnapshotID)
				send(t, other, "second")

				close(release)
				await(t, returned)
				requireTurns(t, open(), "first", "second")
			})
		})
	}
}
