package fleet_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// With this lease, a session that is not freed stays blocked for the whole test.
var longLease = runtime.WithLease(time.Hour)

func TestShutdownRefusesWaitersAndDrainsTheRunningTurn(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, _ := a.occupy(t)
		waiting := a.enqueue(t, "waits")
		done := make(chan error)
		go func() { done <- a.Shutdown(t.Context()) }()
		require.ErrorIs(t, waiting.err(), chat.ErrShuttingDown)
		require.ErrorIs(t, a.send(t, "new").err(), status.ErrUnavailable)
		a.outcome <- nil
		first.ok(t)
		require.NoError(t, <-done)
		require.NoError(t, a.Shutdown(ended()))
		b.send(t, "next", chat.WithBusyPolicy(chat.Reject)).ok(t)
		b.requireTurns(t, "hold", "next")
	}, longLease)
}

func TestShutdownAbortsATurnAtItsDeadline(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, _ := a.occupy(t)
		require.ErrorIs(t, a.Shutdown(ended()), context.Canceled)
		b.send(t, "next", chat.WithBusyPolicy(chat.Reject)).ok(t)
		require.ErrorIs(t, first.err(), chat.ErrAborted)
		require.ErrorIs(t, first.err(), chat.ErrShuttingDown)
		b.requireTurns(t, "next")
	}, longLease)
}

func TestShutdownSettlesARunThatCannotBeTakenOver(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		id, _ := a.detach(t)
		require.ErrorIs(t, a.Shutdown(ended()), context.Canceled)
		b.send(t, "next", chat.WithBusyPolicy(chat.Reject)).ok(t)
		b.requireSettles(t, id, chat.StatusAborted)
	}, longLease)
}

func TestShutdownLeavesAKeyedSendToItsRetry(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, before := a.occupy(t, keyed)
		retry := b.enqueue(t, "hold", keyed)
		require.ErrorIs(t, a.Shutdown(ended()), context.Canceled)
		require.ErrorIs(t, first.err(), chat.ErrShuttingDown)
		requireResumed(t, before, <-b.holding)
		b.outcome <- nil
		retry.ok(t)
		b.requireTurns(t, "hold")
	}, longLease)
}

func TestHandingOverUsesUpNoTakeover(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		deploy := func() *instance { return start(t, open(), longLease, runtime.WithTakeover(1)) }
		current := deploy()
		id, before := current.detach(t)
		for range 2 {
			require.ErrorIs(t, current.Shutdown(ended()), context.Canceled)
			current = deploy()
			requireResumed(t, before, <-current.holding)
		}
		current.outcome <- nil
		current.requireSettles(t, id, chat.StatusCompleted)
		current.requireTurns(t, "hold")
	})
}

// afterCommit is a store that calls a function after each commit.
type afterCommit struct {
	fullStore
	then func()
}

func (s afterCommit) Commit(ctx context.Context, key store.Key, change store.Change) error {
	defer s.then()
	return s.fullStore.Commit(ctx, key, change)
}

// The bubble also fails the test if any goroutine outlives the shutdowns.
func TestAShutdownInTheMiddleOfATakeoverGivesItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memstore.New()
		a := start(t, st, runtime.WithLease(shortLease), runtime.WithTakeover(1))
		id, before := a.detach(t)
		a.store.deaf.Store(true)
		<-a.stopped
		require.NoError(t, a.Shutdown(t.Context()))

		claimed, proceed := make(chan struct{}), make(chan struct{})
		b := start(t, afterCommit{st, sync.OnceFunc(func() { close(claimed); <-proceed })}, runtime.WithTakeover(1))
		<-claimed
		done := make(chan error)
		go func() { done <- b.Shutdown(t.Context()) }()
		synctest.Wait()
		close(proceed)
		require.NoError(t, <-done)

		c := start(t, st, runtime.WithTakeover(1))
		snapshot, err := c.Chat().Task(id).Get(t.Context())
		require.NoError(t, err)
		require.Equal(t, chat.StatusPending, snapshot.Status)
		requireResumed(t, before, <-c.holding)
	})
}
