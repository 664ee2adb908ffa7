package swarm_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows/swarm"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

func TestANodeFailsItsWholeStep(t *testing.T) {
	for want, bad := range map[string]swarm.Node{
		"panic: oops":                   node("bad", func(swarm.View) swarm.Update { panic("oops") }),
		"goroutine exited":              node("bad", func(swarm.View) swarm.Update { runtime.Goexit(); return swarm.Update{} }),
		`"good", which is not a succ`:   always("bad", swarm.Update{Messages: []swarm.Message{{To: "good"}}}),
		`"nobody", which is not a succ`: always("bad", swarm.Update{Messages: []swarm.Message{{To: "nobody"}}}),
		`unknown kind "shout"`:          always("bad", say("shout", "")),
		`"k" is not JSON`:               always("bad", write("k", make(chan int))),
		"not UTF-8":                     always("bad", write("\xff", 1)),
		"takes an object, not a int":    always("bad", write("tree", 1)),
	} {
		result, err := build(t, swarm.Config{
			Nodes: []swarm.Node{always("good", write("k", 1)), bad}, Edges: edges("good", "bad"),
			Reducers: map[string]swarm.Reducer{"tree": swarm.DeepMerge},
		}).Run(t.Context(), "go")
		var failure *swarm.NodeError
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, "bad", failure.Node)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, result.State)
		assert.Equal(t, sessionrunner.FinishReasonFailed, result.FinishReason)
	}
}

func TestSeveralFailuresGiveOneError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := errors.New("down")
		failing := func(id string, after time.Duration) swarm.Node {
			return swarm.Node{ID: id, Think: func(ctx context.Context, _ swarm.View) (swarm.Update, error) {
				time.Sleep(after)
				return swarm.Update{}, errors.Join(down, ctx.Err())
			}}
		}
		for _, delay := range []time.Duration{1, 3} {
			_, err := build(t, swarm.Config{Nodes: []swarm.Node{failing("b", 2), failing("a", delay)}}).Run(t.Context(), "go")
			assert.ErrorIs(t, err, down)
			assert.EqualError(t, err, "swarm: node \"a\" failed in step 0: down\nswarm: node \"b\" failed in step 0: down")
		}
	})
}

func TestTimeoutHoldsForANodeThatIgnoresItsContext(t *testing.T) {
	for _, c := range []struct{ node, swarm, want time.Duration }{
		{0, 0, 120 * time.Second}, {0, time.Minute, time.Minute}, {time.Hour, time.Minute, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			deaf := node("deaf", func(swarm.View) swarm.Update { <-t.Context().Done(); return say(swarm.Answer, "late") })
			deaf.Timeout = c.node
			start := time.Now()
			_, err := build(t, swarm.Config{Nodes: []swarm.Node{deaf}, Timeout: c.swarm}).Run(t.Context(), "go")
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, status.DeadlineExceeded, status.Of(err))
			assert.Equal(t, c.want, time.Since(start))
		})
	}
}
