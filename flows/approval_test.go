package flows_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
)

// onTwoInstances gives a test chats that alternate between two instances of an agent.
func onTwoInstances(t *testing.T, handler func(*rig) sessionrunner.TurnHandler, test func(*testing.T, *rig, func(...chat.Option) *chat.Chat[any])) {
	t.Helper()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		r := newRig(t)
		h := handler(r)
		a, b := r.agent(h, open()), r.agent(h, open())
		test(t, r, func(opts ...chat.Option) *chat.Chat[any] {
			a, b = b, a
			return a.Chat(append(opts, chat.WithSessionID("s"))...)
		})
	})
}

func plainModel(r *rig) sessionrunner.TurnHandler { return r.model() }

func TestApprovalRunsItsToolOnce(t *testing.T) {
	onTwoInstances(t, plainModel, func(t *testing.T, r *rig, next func(...chat.Option) *chat.Chat[any]) {
		paused := r.send(next(), "call pay")
		approve := paused.Interrupts()[0].Restart(nil)
		var wg sync.WaitGroup
		errs := make([]error, 5)
		for i := range errs {
			c := next()
			wg.Go(func() { _, errs[i] = c.SendInput(t.Context(), approve) })
		}
		wg.Wait()
		accepted := 0
		for _, err := range errs {
			if err == nil {
				accepted++
			} else {
				require.ErrorIs(t, err, chat.ErrAnswered)
			}
		}
		assert.Equal(t, 1, accepted)

		r.send(next(), "more")
		for _, c := range []*chat.Chat[any]{next(), next(chat.WithSnapshotID(paused.SnapshotID))} {
			_, err := c.SendInput(t.Context(), approve)
			require.ErrorIs(t, err, chat.ErrAnswered)
		}
		r.send(next(chat.WithSnapshotID(paused.SnapshotID)), "branch")
		assert.Contains(t, r.seen(), "tool: pay=unknown")
		assert.EqualValues(t, 1, r.paid.Load())
	})
}

func TestApprovalIsSpentThoughTheModelFails(t *testing.T) {
	onTwoInstances(t, plainModel, func(t *testing.T, r *rig, next func(...chat.Option) *chat.Chat[any]) {
		paused := r.send(next(), "call pay")
		approve := paused.Interrupts()[0].Restart(nil)
		r.failAfterTools.Store(true)
		_, err := next().SendInput(t.Context(), approve)
		require.ErrorIs(t, err, errDown)
		for _, c := range []*chat.Chat[any]{next(), next(chat.WithSnapshotID(paused.SnapshotID))} {
			_, err = c.SendInput(t.Context(), approve)
			require.ErrorIs(t, err, chat.ErrAnswered)
		}
		assert.Equal(t, "re pay=paid", r.input(next(), &sessionrunner.AgentInput{}).Text())
		assert.EqualValues(t, 1, r.paid.Load())
	})
}

func TestToolThatNeedsTwoApprovals(t *testing.T) {
	onTwoInstances(t, func(r *rig) sessionrunner.TurnHandler {
		return r.model(ai.WithTools(r.tool("wire", func(ctx *ai.ToolContext) (string, error) {
			switch ctx.Resumed["by"] {
			case nil:
				return "", ai.NewToolInterruptError(map[string]any{"by": "clerk"})
			case "clerk":
				return "", ai.NewToolInterruptError(map[string]any{"by": "manager"})
			}
			r.paid.Add(1)
			return "sent", nil
		})))
	}, func(t *testing.T, r *rig, next func(...chat.Option) *chat.Chat[any]) {
		first := r.pause(next(), "call wire")[0]
		again := r.input(next(), first.Restart(first.Metadata))
		require.Equal(t, sessionrunner.FinishReasonInterrupted, again.FinishReason)
		second := again.Interrupts()[0]
		assert.Equal(t, "manager", second.Metadata["by"])
		assert.Equal(t, "re wire=sent", r.input(next(), second.Restart(second.Metadata)).Text())
		assert.EqualValues(t, 1, r.paid.Load())
	})
}

func TestInterruptSurvivesARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sessions.db")
	life := func(name string, live func(*rig, *chat.Chat[any])) {
		t.Run(name, func(t *testing.T) {
			st, err := boltstore.Open(path)
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, st.Close()) })
			r := newRig(t)
			live(r, r.agent(r.model(), st).Chat(chat.WithSessionID("s")))
		})
	}
	life("before", func(r *rig, c *chat.Chat[any]) { r.pause(c, "call look pay") })
	life("after", func(r *rig, c *chat.Chat[any]) {
		open := r.snapshot(c).Interrupts()
		require.Len(r, open, 1)
		assert.Equal(r, map[string]any{"ask": "sure?"}, open[0].Metadata)
		assert.Equal(r, "re look=seen pay=paid", r.input(c, open[0].Restart(nil)).Text())
		assert.Zero(r, r.looked.Load())
	})
}

func TestIgnoredApprovalIsClosed(t *testing.T) {
	onTwoInstances(t, plainModel, func(t *testing.T, r *rig, next func(...chat.Option) *chat.Chat[any]) {
		open := r.pause(next(), "call look pay")
		assert.Equal(t, open, r.snapshot(next()).Interrupts())
		r.send(next(), "never mind")
		assert.Equal(t, []string{"model: look() pay()", "tool: look=seen pay=not run", "user: never mind", "model: re never mind"}, r.stored(next())[1:])
		_, err := next().SendInput(t.Context(), open[0].Restart(nil))
		require.ErrorIs(t, err, chat.ErrAnswered)
		assert.Zero(t, r.paid.Load())
	})
}

func TestAbortWithOneOfTwoToolsDone(t *testing.T) {
	var abort context.CancelFunc
	onTwoInstances(t, func(r *rig) sessionrunner.TurnHandler {
		done := make(chan struct{})
		return r.model(ai.WithTools(
			r.tool("quick", func(*ai.ToolContext) (string, error) { close(done); return "done", nil }),
			r.tool("slow", func(ctx *ai.ToolContext) (string, error) { <-done; abort(); <-ctx.Done(); return "", ctx.Err() })))
	}, func(t *testing.T, r *rig, next func(...chat.Option) *chat.Chat[any]) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		abort = cancel
		_, err := next().Send(ctx, "call quick slow")
		require.ErrorIs(t, err, chat.ErrAborted)
		assert.Equal(t, "re go on", r.send(next(), "go on").Text())
		assert.Contains(t, r.seen(), "tool: quick=done slow=unknown")
	})
}
