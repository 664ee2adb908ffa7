package agenttest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/agenttest"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeT is a test whose failures can be looked at.
type fakeT struct {
	testing.TB
	cleanups []func()
	failures []string
}

func (*fakeT) Helper()             {}
func (t *fakeT) Cleanup(fn func()) { t.cleanups = append(t.cleanups, fn) }

func (t *fakeT) Errorf(format string, args ...any) {
	t.failures = append(t.failures, fmt.Sprintf(format, args...))
}

func (t *fakeT) end() []string {
	for _, fn := range slices.Backward(t.cleanups) {
		fn()
	}
	return t.failures
}

func scripted(ctx context.Context, t testing.TB, script ...agenttest.Reply) (*chat.Chat[any], *agenttest.Model) {
	g := genkit.Init(ctx, genkit.WithDefaultModel("test/model"))
	model := agenttest.DefineModel(t, g, "test/model", script...)
	return agenttest.Handler(t, flows.Model(g)), model
}

func TestRepliesComeInOrderAndRequestsAreRecorded(t *testing.T) {
	c, model := scripted(t.Context(), t, agenttest.Text("one"), agenttest.Reply{Chunks: []string{"tw"}, FinishReason: ai.FinishReasonLength})
	_, err := c.Send(t.Context(), "first")
	require.NoError(t, err)
	reply, err := c.Send(t.Context(), "second")
	require.NoError(t, err)
	assert.Equal(t, "tw", reply.Text())
	assert.Equal(t, sessionrunner.FinishReasonLength, reply.FinishReason)

	var seen []string
	for _, req := range model.Requests() {
		for _, m := range req.Messages {
			seen = append(seen, m.Text())
		}
	}
	assert.Equal(t, []string{"first", "first", "one", "second"}, seen)
}

func TestAnErrorComesAfterItsChunks(t *testing.T) {
	down := errors.New("the model is down")
	c, _ := scripted(t.Context(), t, agenttest.Reply{Chunks: []string{"a", "b"}, Err: down})
	var texts []string
	var last error
	for chunk, err := range c.SendStream(t.Context(), "hi") {
		if last = err; err == nil {
			texts = append(texts, chunk.Text())
		}
	}
	assert.Equal(t, []string{"a", "b"}, texts)
	assert.ErrorIs(t, last, down)
}

func TestAScriptThatRunsOutFailsTheTurnAndTheTest(t *testing.T) {
	const want = `the script of model "test/model" ran out at request 1, which ends with the user message "hi"`
	fake := new(fakeT)
	c, _ := scripted(t.Context(), fake)
	_, err := c.Send(t.Context(), "hi")
	assert.ErrorContains(t, err, want)
	assert.Equal(t, []string{"agenttest: " + want}, fake.end())
}

func TestAReplyThatIsLeftOverFailsTheTest(t *testing.T) {
	fake := new(fakeT)
	c, _ := scripted(t.Context(), fake, agenttest.Text("one"), agenttest.Text("two"))
	_, err := c.Send(t.Context(), "hi")
	require.NoError(t, err)
	assert.Equal(t, []string{`agenttest: the script of model "test/model" has replies left over: 1 of 2 were used`}, fake.end())
}

func TestAReplyCanBeUsedTwice(t *testing.T) {
	g, calls := genkit.Init(t.Context()), 0
	count := genkit.DefineTool(g, "count", "Counts.", func(_ *ai.ToolContext, in struct{ By int }) (int, error) {
		calls += in.By
		return calls, nil
	})
	call := agenttest.ToolCall("count", struct{ By int }{2})
	model := agenttest.DefineModel(t, g, "test/model", call, call, agenttest.Text("done"))
	_, err := agenttest.Handler(t, flows.Model(g, ai.WithModel(model), ai.WithTools(count))).Send(t.Context(), "go")
	require.NoError(t, err)
	assert.Equal(t, 4, calls)
	assert.Empty(t, call.Parts[0].ToolRequest.Ref)
}

func TestAnAgentKeepsItsStateUntilTheTestEnds(t *testing.T) {
	fake := new(fakeT)
	c := agenttest.Agent(fake, func(ctx context.Context, sess *sessionrunner.SessionRunner[int]) (*sessionrunner.AgentResult, error) {
		err := sess.Run(ctx, func(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			sess.UpdateCustom(func(n int) int { return n + 1 })
			return nil, nil
		})
		return sess.Result(), err
	})
	for range 3 {
		_, err := c.Send(t.Context(), "hi")
		require.NoError(t, err)
	}
	snapshot, err := c.Snapshot(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 3, snapshot.State)

	assert.Empty(t, fake.end())
	_, err = c.Send(t.Context(), "hi")
	assert.ErrorIs(t, err, chat.ErrShuttingDown)
}
