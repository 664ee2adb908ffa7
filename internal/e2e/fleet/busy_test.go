package fleet_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
)

func TestTheQueueKeepsArrivalOrderAcrossInstances(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, _ := a.occupy(t)
		sends, want := []sending{first}, []string{"hold"}
		for n, i := range []*instance{b, a, a, b, b, a, b, a} {
			sends, want = append(sends, i.enqueue(t, strconv.Itoa(n))), append(want, strconv.Itoa(n))
		}
		a.outcome <- nil
		for _, s := range sends {
			s.ok(t)
		}
		b.requireTurns(t, want...)
	})
}

func TestTheQueueIsBoundedAndACancelledSendLeavesIt(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, _ := a.occupy(t)
		ctx, cancel := context.WithCancel(t.Context())
		leaving := begin(ctx, b.Chat(inSession), "leaves")
		<-b.store.queued
		second := a.enqueue(t, "second")
		require.ErrorIs(t, b.send(t, "too many").err(), chat.ErrQueueFull)

		cancel()
		require.ErrorIs(t, leaving.err(), context.Canceled)
		require.NoError(t, b.Shutdown(t.Context()))
		third := a.enqueue(t, "third")
		a.outcome <- nil
		first.ok(t)
		second.ok(t)
		third.ok(t)
		a.requireTurns(t, "hold", "second", "third")
	}, runtime.WithQueue(2, time.Minute), runtime.WithLease(time.Hour))
}

func TestAWaitTimesOut(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, _ := a.occupy(t)
		require.ErrorIs(t, b.send(t, "late").err(), chat.ErrBusy)
		a.outcome <- nil
		first.ok(t)
		b.send(t, "next", chat.WithBusyPolicy(chat.Reject)).ok(t)
		b.requireTurns(t, "hold", "next")
	}, runtime.WithQueue(8, 30*time.Millisecond))
}

func TestASendOverridesTheAgentsReject(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, _ := a.occupy(t)
		require.ErrorIs(t, a.send(t, "refused").err(), chat.ErrBusy)
		require.ErrorIs(t, b.send(t, "refused").err(), chat.ErrBusy)
		waiting := b.enqueue(t, "waits", chat.WithBusyPolicy(chat.Queue))
		a.outcome <- nil
		first.ok(t)
		waiting.ok(t)
		a.requireTurns(t, "hold", "waits")
	}, runtime.WithBusyPolicy(chat.Reject))
}

func TestPreemptAbortsTheTurnAndPassesAFullQueue(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, _ := a.occupy(t)
		require.ErrorIs(t, b.send(t, "refused", chat.WithBusyPolicy(chat.Reject)).err(), chat.ErrBusy)
		waiting := a.enqueue(t, "waits")
		b.send(t, "urgent", chat.WithBusyPolicy(chat.Preempt)).ok(t)
		require.ErrorIs(t, first.err(), chat.ErrAborted)
		waiting.ok(t)
		a.requireTurns(t, "urgent", "waits")
	}, runtime.WithQueue(1, time.Minute))
}

func TestPreemptAbortsADetachedRun(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		id, _ := a.detach(t)
		b.send(t, "urgent").ok(t)
		<-a.stopped
		b.requireSettles(t, id, chat.StatusAborted)
		a.requireTurns(t, "urgent")
	}, runtime.WithBusyPolicy(chat.Preempt), runtime.WithTakeover(1))
}

func TestHeadOnlyNamesTheHead(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		old, head := a.send(t, "one").ok(t).SnapshotID, a.send(t, "two").ok(t).SnapshotID
		err := begin(t.Context(), b.Chat(chat.WithSnapshotID(old)), "fork").err()
		require.ErrorIs(t, err, chat.ErrNotHead)
		require.ErrorContains(t, err, head)
		begin(t.Context(), b.Chat(chat.WithSnapshotID(head)), "three").ok(t)
		a.requireTurns(t, "one", "two", "three")
	}, runtime.WithHeadOnly())
}

func TestASendThatWaitedAtTheHeadDoesNotFork(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		head := a.send(t, "one").ok(t).SnapshotID
		first, _ := a.occupy(t)
		waiting := begin(t.Context(), b.Chat(chat.WithSnapshotID(head)), "waits")
		<-b.store.queued
		a.outcome <- nil
		first.ok(t)
		waiting.ok(t)
		a.requireTurns(t, "one", "hold", "waits")
	})
}
