package background_test

import (
	"context"
	"testing"

	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

func TestRunCompletes(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		first := send(t, b.chat(inSession), "one")
		id := a.detach(t, "hold")
		pending := b.get(t, id)
		assertTurns(t, pending, chat.StatusPending)
		assert.Equal(t, first.SnapshotID, pending.ParentID)

		a.outcome <- nil
		done := b.wait(t, id)
		assertTurns(t, done, chat.StatusCompleted, "one", "hold")
		assert.Equal(t, sessionrunner.FinishReasonStop, done.FinishReason)
		assert.Equal(t, pending.CreatedAt, done.CreatedAt)
		assert.Equal(t, done, a.get(t, id), "warm and cold")

		assert.Equal(t, chat.StatusCompleted, b.abort(t, id))
		assertGoesOn(t, b.chat(inSession), "one", "hold")
		assertGoesOn(t, a.chat(chat.WithSnapshotID(id)), "one", "hold")
	})
}

func TestRunFails(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		id := a.detach(t, "hold")
		a.outcome <- errBoom
		failed := b.wait(t, id)
		assertTurns(t, failed, chat.StatusFailed)
		assert.Error(t, failed.Err)

		id = a.detach(t, "hold+keep")
		a.outcome <- errBoom
		assertTurns(t, b.wait(t, id), chat.StatusFailed, "hold+keep")
		assertGoesOn(t, b.chat(inSession), "hold+keep")
	})
}

func TestRunOnABranch(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		first := send(t, a.chat(inSession), "one")
		send(t, a.chat(inSession), "two")
		task, err := a.chat(chat.WithSnapshotID(first.SnapshotID)).Detach(t.Context(), "hold")
		require.NoError(t, err)
		<-a.holding
		b.abort(t, task.SnapshotID)
		assertTurns(t, b.wait(t, task.SnapshotID), chat.StatusAborted, "one")
	})
}

func TestPendingSnapshotCannotBeContinued(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		id := a.detach(t, "hold")
		c := b.chat(chat.WithSnapshotID(id))
		_, err := c.Send(t.Context(), "early")
		require.ErrorIs(t, err, chat.ErrPending)
		assert.Equal(t, status.FailedPrecondition, status.Of(err))
		_, err = b.chat(inSession).Send(t.Context(), "early", chat.WithBusyPolicy(chat.Reject))
		require.ErrorIs(t, err, chat.ErrBusy)

		a.outcome <- nil
		b.wait(t, id)
		assertGoesOn(t, c, "hold")
	})
}

func TestSendFollowsARun(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		a.detach(t, "hold")
		go func() { a.outcome <- nil }()
		assertGoesOn(t, b.chat(inSession), "hold")
	})
}

func TestDetachMidTurnWithInputsWaiting(t *testing.T) {
	for name, tc := range map[string]struct {
		end    func(t *testing.T, a, b *instance, id string)
		status chat.Status
		turns  []string
	}{
		"completed": {func(_ *testing.T, a, _ *instance, _ string) { a.outcome <- nil }, chat.StatusCompleted, []string{"one", "hold1", "hold2", "four"}},
		"failed":    {func(_ *testing.T, a, _ *instance, _ string) { a.outcome <- errBoom }, chat.StatusFailed, []string{"one", "hold1"}},
		"aborted":   {func(t *testing.T, _, b *instance, id string) { b.abort(t, id) }, chat.StatusAborted, []string{"one", "hold1"}},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, a, b *instance) {
				ctx, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				conn, err := a.connect(ctx, "one", "hold1", "hold2", "four")
				require.NoError(t, err)
				turnID := <-a.holding
				output, err := detachConnection(conn)
				require.NoError(t, err)
				hangUp()
				assert.Equal(t, sessionrunner.FinishReasonDetached, output.FinishReason)

				a.outcome <- nil
				<-a.holding
				assertTurns(t, b.get(t, turnID), chat.StatusCompleted, "one", "hold1")
				assertTurns(t, b.get(t, output.SnapshotID), chat.StatusPending)
				tc.end(t, a, b, output.SnapshotID)
				assertTurns(t, b.wait(t, output.SnapshotID), tc.status, tc.turns...)
				assertGoesOn(t, b.chat(inSession), tc.turns...)
			})
		})
	}
}

func TestDetachBetweenTurns(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		conn, err := a.connect(t.Context(), "hold")
		require.NoError(t, err)
		<-a.holding
		a.outcome <- nil
		send(t, b.chat(inSession), "two") // The connection has let go of the session.
		output, err := detachConnection(conn)
		require.NoError(t, err)
		assert.Equal(t, sessionrunner.FinishReasonDetached, output.FinishReason)
		assertTurns(t, b.wait(t, output.SnapshotID), chat.StatusCompleted, "hold", "two")
	})
}

func TestShutdownSettlesARun(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *instance) {
		send(t, a.chat(inSession), "one")
		id := a.detach(t, "hold")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, a.Shutdown(ctx), context.Canceled)
		assertTurns(t, b.get(t, id), chat.StatusAborted, "one")
	})
}

func TestDetachWithoutAStore(t *testing.T) {
	bothWays(t, func(t *testing.T, remote bool) {
		c := start(t, remote, nil).chat()
		send(t, c, "one")
		_, err := c.Detach(t.Context(), "two")
		require.ErrorIs(t, err, chat.ErrNoStore)
		_, err = c.Task("any").Wait(t.Context())
		require.ErrorIs(t, err, chat.ErrNoStore)
		state, err := send(t, c, "three").State(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 2, state)
	})
}
