package migrating_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"
	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/genkit"
	genkitx "github.com/firebase/genkit/go/genkit/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/agenttest"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func jsonOf(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

// definePay defines a tool that needs approval, and counts its runs in paid.
func definePay(g *genkit.Genkit, paid *int) ai.Tool {
	return genkit.DefineTool(g, "pay", "Pays.", func(ctx *ai.ToolContext, _ struct{}) (string, error) {
		if ctx.Resumed == nil {
			return "", ai.NewToolInterruptError(nil)
		}
		*paid++
		return "paid", nil
	})
}

var callPay = agenttest.ToolCall("pay", map[string]any{})

func TestAPausedSessionIsCarriedOver(t *testing.T) {
	ctx, paid := t.Context(), 0
	g, model := newGenkit(t, agenttest.Text("Hi"), callPay, agenttest.Text("Done"))
	pay := definePay(g, &paid)
	old, err := localstore.NewFileSessionStore[Notes](t.TempDir())
	require.NoError(t, err)
	system := ai.WithSystemFn(func(ctx context.Context, _ any) (string, error) {
		sess := aix.SessionFromContext[Notes](ctx)
		sess.UpdateCustom(func(n Notes) Notes { return Notes{n.Turns + 1} })
		sess.AddArtifacts(&aix.Artifact{Name: "plan", Parts: []*ai.Part{ai.NewTextPart("Pay.")}})
		return "Be brief.", nil
	})
	theirs := genkitx.DefineAgent(g, "old", aix.InlinePrompt{system, ai.WithTools(pay)}, aix.WithSessionStore(old))
	for _, text := range []string{"Hello", "Pay"} {
		out, err := theirs.RunText(ctx, text, aix.WithSessionID[Notes]("s"))
		require.NoError(t, err)
		require.Nil(t, out.Error)
	}
	want, err := old.GetLatestSnapshot(ctx, "s")
	require.NoError(t, err)

	handler := flows.Model(g, ai.WithSystem("Be brief."), ai.WithTools(pay))
	agent := stopAfter(t, runtime.DefineCustomAgent("new", sessionrunner.Loop[Notes](handler), memstore.New()))
	require.NoError(t, carryOver(ctx, old, agent, "s"))
	require.ErrorContains(t, carryOver(ctx, old, agent, "s"), "in use")
	require.ErrorContains(t, carryOver(ctx, old, agent, "unknown"), "no settled state")

	c := agent.Chat(chat.WithSessionID("s"))
	got, err := c.Snapshot(ctx)
	require.NoError(t, err)
	assert.JSONEq(t, jsonOf(t, want.State.Messages), jsonOf(t, got.Messages))
	assert.JSONEq(t, `[{"name":"plan","parts":[{"text":"Pay."}]}]`, jsonOf(t, got.Artifacts))
	assert.Equal(t, Notes{2}, got.State)

	// What is not kept.
	all, err := c.Snapshots(ctx)
	require.NoError(t, err)
	assert.Len(t, all, 1)
	assert.NotEqual(t, want.FinishReason, got.FinishReason)
	_, err = agent.Chat(chat.WithSnapshotID(want.SnapshotID)).Send(ctx, "Hello")
	require.ErrorIs(t, err, chat.ErrNotFound)

	require.Len(t, got.Interrupts(), 1)
	approval := got.Interrupts()[0].Restart(nil)
	reply, err := c.SendInput(ctx, approval)
	require.NoError(t, err)
	assert.Equal(t, "Done", reply.Text())
	assert.Len(t, model.Requests()[2].Messages, 6, "one system message, two turns and the tool's result")
	_, err = agent.Chat(chat.WithSnapshotID(got.ID)).SendInput(ctx, approval)
	require.ErrorIs(t, err, chat.ErrAnswered)
	assert.Equal(t, 1, paid)
}

func TestADetachedRunIsNotCarriedOver(t *testing.T) {
	g, _ := newGenkit(t)
	old, finish := localstore.NewInMemorySessionStore[Notes](), make(chan struct{})
	theirs := defineTheirs(g, old, func(context.Context) { <-finish })
	task, err := theirs.RunDetached(t.Context(), &aix.AgentInput{Message: ai.NewUserTextMessage("Work")}, aix.WithSessionID[Notes]("s"))
	require.NoError(t, err)
	agent := defineOurs(t, g, func(context.Context) {})
	assert.ErrorContains(t, carryOver(t.Context(), old, agent, "s"), "no settled state")

	close(finish)
	_, err = task.Wait(t.Context())
	require.NoError(t, err)
	assert.NoError(t, carryOver(t.Context(), old, agent, "s"))
}

func TestStateThatTheCallerHoldsNeedsNoMoving(t *testing.T) {
	g, model := newGenkit(t, agenttest.Text("Hi"), agenttest.Text("Bye"))
	first, err := genkitx.DefineAgent[any](g, "old", aix.InlinePrompt{}).RunText(t.Context(), "Hello")
	require.NoError(t, err)

	agent := stopAfter(t, runtime.DefineAgent("new", flows.Model(g), nil))
	input := jsonOf(t, aix.AgentInput{Message: ai.NewUserTextMessage("Thanks")})
	init := jsonOf(t, aix.AgentInit[any]{State: first.State})
	result, err := agent.RunBidiJSON(t.Context(), []byte(input), nil, &api.BidiJSONOptions{Init: []byte(init)})
	require.NoError(t, err)
	assert.Contains(t, string(result.Result), first.SessionID)
	assert.Len(t, model.Requests()[1].Messages, 3)
}
