package fleet_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

var keyed = chat.WithKey("k")

func TestRetriesJoinTheRunningTurnWhateverTheirPolicy(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, h := a.occupy(t, keyed)
		sends := []sending{first, b.enqueue(t, "hold", keyed), a.enqueue(t, "hold", keyed, chat.WithBusyPolicy(chat.Preempt)), b.send(t, "hold", keyed, chat.WithBusyPolicy(chat.Reject))}
		require.ErrorIs(t, b.send(t, "other", keyed).err(), chat.ErrKeyReused)
		a.outcome <- nil
		for _, s := range sends {
			require.Equal(t, h.Turn, s.ok(t).SnapshotID)
			require.Equal(t, "re hold", s.ok(t).Text())
		}
		require.EqualValues(t, 1, a.runs.Load()+b.runs.Load())
		b.requireTurns(t, "hold")
	})
}

func TestManySendsOfOneKeyAtOnceCommitOnce(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		var sends []sending
		for range 10 {
			sends = append(sends, a.send(t, "once", keyed), b.send(t, "once", keyed))
		}
		for _, s := range sends {
			require.Equal(t, sends[0].ok(t).SnapshotID, s.ok(t).SnapshotID)
		}
		require.EqualValues(t, 1, a.runs.Load()+b.runs.Load())
		b.requireTurns(t, "once")
	})
}

func TestALateRetryGetsItsOwnReply(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first := a.send(t, "one", keyed).ok(t)
		a.send(t, "two", chat.WithKey("another")).ok(t)
		again := b.send(t, "one", keyed).ok(t)
		require.Equal(t, first.SnapshotID, again.SnapshotID)
		require.Equal(t, "re one", again.Text())
		require.ErrorIs(t, b.send(t, "other", keyed).err(), chat.ErrKeyReused)
		b.requireTurns(t, "one", "two")
	})
}

func TestAKeyRemembersAFailure(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		for _, key := range []string{"a session's first turn", "a later one"} {
			require.ErrorIs(t, a.send(t, "fail", chat.WithKey(key)).err(), errBoom)
			err := b.send(t, "fail", chat.WithKey(key)).err()
			require.ErrorIs(t, err, chat.ErrFailed)
			require.ErrorContains(t, err, "boom")
		}
		require.Zero(t, b.runs.Load())
	})
}

func TestAKeyDoesNotRememberALostLease(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		a, b := start(t, open(), runtime.WithLease(shortLease)), start(t, open())
		first, before := a.occupy(t, keyed)
		a.store.deaf.Store(true)
		require.ErrorIs(t, first.err(), store.ErrLeaseLost)
		retry := b.send(t, "hold", keyed)
		requireResumed(t, before, <-b.holding)
		b.outcome <- nil
		retry.ok(t)
		b.requireTurns(t, "hold")
	})
}

func TestAKeyRemembersACustomResult(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		for _, name := range []string{"first", "second"} {
			agent := runtime.DefineCustomAgent("agent", func(context.Context, *sessionrunner.SessionRunner[any]) (*sessionrunner.AgentResult, error) {
				return &sessionrunner.AgentResult{Message: ai.NewModelTextMessage(name)}, nil
			}, open())
			require.Equal(t, "first", begin(t.Context(), agent.Chat(inSession), "hi", keyed).ok(t).Text())
			require.NoError(t, agent.Shutdown(t.Context()))
		}
	})
}

func TestAKeyIsForgottenAfterItsTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := start(t, memstore.New(), runtime.WithKeyTTL(time.Hour))
		for _, pause := range []time.Duration{0, 59 * time.Minute, 2 * time.Minute} {
			time.Sleep(pause)
			a.send(t, "hi", keyed).ok(t)
		}
		a.requireTurns(t, "hi", "hi")
	})
}

func TestAKeyAloneLeadsToOneSession(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, again := begin(t.Context(), a.Chat(), "hi", keyed).ok(t), begin(t.Context(), b.Chat(), "hi", keyed).ok(t)
		require.Equal(t, first.SessionID, again.SessionID)
		require.Equal(t, first.SnapshotID, again.SnapshotID)
		require.NotEqual(t, first.SessionID, begin(t.Context(), b.Chat(), "hi", chat.WithKey("another")).ok(t).SessionID)
	})
}

func TestAKeyedDetachStartsOneRun(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		id, _ := a.detach(t, keyed)
		retry := func() {
			task, err := b.Chat(inSession).Detach(t.Context(), "hold", keyed)
			require.NoError(t, err)
			require.Equal(t, id, task.SnapshotID)
		}
		retry()
		a.outcome <- nil
		b.requireSettles(t, id, chat.StatusCompleted)
		retry()
		require.Zero(t, b.runs.Load())
		b.requireTurns(t, "hold")
	})
}
