package background_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// unheard is a store through which no request to stop reaches a worker.
type unheard struct{ store.Store }

func (unheard) Stop(context.Context, store.Key, int64) error { return nil }

func TestAbortFencesARunThatDoesNotStop(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		a, b := start(t, false, open()), start(t, true, unheard{open()})
		send(t, a.chat(inSession), "one")
		id := a.detach(t, "hold+keep")
		assert.Equal(t, chat.StatusAborted, b.abort(t, id))
		<-a.stopped
		assert.Equal(t, chat.StatusAborted, a.abort(t, id))
		require.NoError(t, a.Shutdown(t.Context())) // By now its worker has tried to commit.
		assertTurns(t, b.wait(t, id), chat.StatusAborted, "one")
		assertGoesOn(t, b.chat(inSession), "one")
	})
}

func TestAbortSavesTheWorkThatARunReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memstore.New()
		a, b := start(t, false, st), start(t, false, st)
		id := a.detach(t, "hold+keep")
		assert.Equal(t, chat.StatusAborted, b.abort(t, id))
		assertTurns(t, b.get(t, id), chat.StatusAborted, "hold+keep")
		assertGoesOn(t, b.chat(inSession), "hold+keep")
	})
}

func TestAbortBySessionOrPreemptingStopsARun(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		id := a.detach(t, "hold")
		status, err := b.chat(inSession).Abort(t.Context())
		require.NoError(t, err)
		assert.Equal(t, chat.StatusAborted, status)
		assertTurns(t, a.get(t, id), chat.StatusAborted)
		<-a.stopped

		id = a.detach(t, "hold")
		_, err = b.chat(inSession).Send(t.Context(), "urgent", chat.WithBusyPolicy(chat.Preempt))
		require.NoError(t, err)
		assertTurns(t, a.get(t, id), chat.StatusAborted)
		assertGoesOn(t, a.chat(inSession), "urgent")
	})
}

func TestAbortRacesWithTheRunsEnd(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		for range 20 {
			task, err := a.chat().Detach(t.Context(), "quick")
			require.NoError(t, err)
			status := b.abort(t, task.SnapshotID)
			assert.Contains(t, []chat.Status{chat.StatusAborted, chat.StatusCompleted}, status)
			assert.Equal(t, status, a.wait(t, task.SnapshotID).Status)
		}
	})
}

func TestAbortOfAForegroundTurn(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		send(t, a.chat(inSession), "one")
		for _, text := range []string{"hold", "hold+keep"} {
			sent := make(chan error)
			go func() {
				_, err := a.chat(inSession).Send(t.Context(), text)
				sent <- err
			}()
			<-a.holding
			status, err := b.chat(inSession).Abort(t.Context())
			require.NoError(t, err)
			assert.Equal(t, chat.StatusAborted, status)
			require.ErrorIs(t, <-sent, chat.ErrAborted)
		}
		assertGoesOn(t, b.chat(inSession), "one", "hold+keep")
	})
}

func TestWhatDoesNotStopARun(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		first := send(t, a.chat(inSession), "one")
		id := a.detach(t, "hold")
		assert.Equal(t, chat.StatusCompleted, b.abort(t, first.SnapshotID))
		_, err := b.chat().Task("unknown").Abort(t.Context())
		require.ErrorIs(t, err, chat.ErrNotFound)
		_, err = b.chat(chat.WithSessionID("unknown")).Abort(t.Context())
		require.ErrorIs(t, err, chat.ErrNotFound)

		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		_, err = a.chat().Task(id).Wait(ctx)
		require.ErrorIs(t, err, context.Canceled)

		a.outcome <- nil
		assertTurns(t, b.wait(t, id), chat.StatusCompleted, "one", "hold")
	})
}
