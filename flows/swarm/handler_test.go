package swarm_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows/swarm"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func clockAt(seconds int64) runtime.Option {
	return runtime.WithClock(func() time.Time { return time.Unix(seconds, 0) })
}

func TestHandlerStreamsProgressAndStoresTheAnswer(t *testing.T) {
	s := build(t, swarm.Config{MaxSteps: 2, Edges: edges("a", "b", "b", "b"), Nodes: []swarm.Node{
		{ID: "a", Think: func(ctx context.Context, v swarm.View) (swarm.Update, error) {
			v.History[0].Content[0].Text = "dirty"
			sessionrunner.SessionFrom(ctx).AddMessages(ai.NewUserTextMessage("dirty"))
			return say(swarm.Tool, "looked"), nil
		}},
		node("b", func(v swarm.View) swarm.Update {
			return say(swarm.Answer, fmt.Sprintf("%s after %s, %d at %d", v.Objective, v.History[0].Text(), len(v.History), v.Now.Unix()))
		}),
	}})
	for _, st := range []store.Store{memstore.New(), nil} {
		c := serve(t, s.Handler(), st, clockAt(7)).Chat()
		_, err := c.Send(t.Context(), "one")
		require.NoError(t, err)
		var text, thinking string
		var reply *chat.Response[any]
		for chunk, err := range c.SendStream(t.Context(), "two") {
			require.NoError(t, err)
			text, thinking, reply = text+chunk.Text(), thinking+chunk.Reasoning(), chunk.Response
		}
		assert.Equal(t, "step 0: a, b\na (tool): looked\nstep 1: b\n", thinking)
		assert.Equal(t, "two after one, 3 at 7\ntwo after one, 3 at 7", text)
		assert.Equal(t, text, reply.Text())
		assert.Equal(t, sessionrunner.FinishReasonLength, reply.FinishReason)
	}
}

func TestAFailedRunRollsTheTurnBack(t *testing.T) {
	s := build(t, swarm.Config{Nodes: []swarm.Node{node("a", func(swarm.View) swarm.Update { panic("oops") })}})
	c := serve(t, s.Handler(), memstore.New()).Chat()
	_, err := c.Send(t.Context(), "go")
	require.ErrorIs(t, err, chat.ErrFailed)
	require.ErrorAs(t, err, new(*swarm.NodeError))
	snapshot, err := c.Snapshot(t.Context())
	require.NoError(t, err)
	assert.Empty(t, snapshot.Messages)
}

// relay is a swarm whose node "slow" hangs the first time that it is in step 1.
type relay struct {
	*swarm.Swarm
	fastCalls atomic.Int32
	hung      atomic.Bool
	keys      chan string // Of each call of "slow" in step 1.
}

const relayAnswer = `{"n":9007199254740993} at 1, own step 1`

func newRelay(t *testing.T) *relay {
	r := &relay{keys: make(chan string, 2)}
	fast := node("fast", func(v swarm.View) swarm.Update {
		r.fastCalls.Add(1)
		if v.Step > 0 {
			return swarm.Update{}
		}
		return swarm.Update{Writes: object{"n": int64(1<<53 + 1)}, Messages: []swarm.Message{{Text: "go"}}}
	})
	slow := func(ctx context.Context, v swarm.View) (swarm.Update, error) {
		own, err := sessionrunner.Step(ctx, "own", func(context.Context, string) (int, error) { return v.Step, nil })
		if err != nil || v.Step == 0 {
			return swarm.Update{}, err
		}
		first := !r.hung.Swap(true)
		r.keys <- v.Key
		if first {
			<-ctx.Done()
		}
		return say(swarm.Answer, fmt.Sprintf("%s at %d, own step %d", asJSON(v.State), v.Now.Unix(), own)), nil
	}
	r.Swarm = build(t, swarm.Config{Nodes: []swarm.Node{fast, {ID: "slow", Think: slow}}, Edges: edges("fast", "fast", "fast", "slow")})
	return r
}

func stopNow(t *testing.T, agent *runtime.Agent[any]) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, agent.Shutdown(ctx), context.Canceled)
}

func TestATakeoverSkipsFinishedSteps(t *testing.T) {
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		r := newRelay(t)
		first := serve(t, r.Handler(), open(), runtime.WithTakeover(1), clockAt(1))
		task, err := first.Chat().Detach(t.Context(), "go")
		require.NoError(t, err)
		key := <-r.keys
		stopNow(t, first)

		second := serve(t, r.Handler(), open(), runtime.WithTakeover(1), clockAt(2))
		snapshot, err := second.Chat().Task(task.SnapshotID).Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, chat.StatusCompleted, snapshot.Status)
		require.Len(t, snapshot.Messages, 2)
		assert.Equal(t, relayAnswer, snapshot.Messages[1].Text())
		assert.NotEmpty(t, key)
		assert.Equal(t, key, <-r.keys)
		assert.LessOrEqual(t, r.fastCalls.Load(), int32(3), "only its call in step 1 may have been cut off")
	})
}

func TestFinishedNodesOfAnUnfinishedStepAreSkipped(t *testing.T) {
	t.Run("takeover", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r, st := newRelay(t), memstore.New()
			first := serve(t, r.Handler(), st, runtime.WithTakeover(1), clockAt(1))
			task, err := first.Chat().Detach(t.Context(), "go")
			require.NoError(t, err)
			synctest.Wait()
			stopNow(t, first)
			snapshot, err := serve(t, r.Handler(), st, runtime.WithTakeover(1), clockAt(2)).Chat().Task(task.SnapshotID).Wait(t.Context())
			require.NoError(t, err)
			require.Len(t, snapshot.Messages, 2)
			assert.Equal(t, relayAnswer, snapshot.Messages[1].Text())
			assert.EqualValues(t, 2, r.fastCalls.Load())
		})
	})
	t.Run("keyed retry", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r, st := newRelay(t), memstore.New()
			first, cutOff := serve(t, r.Handler(), st, clockAt(1)), make(chan error)
			go func() {
				_, err := first.Chat().Send(t.Context(), "go", chat.WithKey("k"))
				cutOff <- err
			}()
			synctest.Wait()
			stopNow(t, first)
			require.ErrorIs(t, <-cutOff, chat.ErrShuttingDown)
			reply, err := serve(t, r.Handler(), st, clockAt(2)).Chat().Send(t.Context(), "go", chat.WithKey("k"))
			require.NoError(t, err)
			assert.Equal(t, relayAnswer, reply.Text())
			assert.EqualValues(t, 2, r.fastCalls.Load())
		})
	})
}

func TestHandlerStoresNoEmptyAnswer(t *testing.T) {
	s := build(t, swarm.Config{Nodes: []swarm.Node{always("quiet", write("k", 1))}})
	c := serve(t, s.Handler(), memstore.New()).Chat()
	reply, err := c.Send(t.Context(), "one")
	require.NoError(t, err)
	assert.Empty(t, reply.Text())
	head, err := c.Snapshot(t.Context())
	require.NoError(t, err)
	assert.Len(t, head.Messages, 1)
}
