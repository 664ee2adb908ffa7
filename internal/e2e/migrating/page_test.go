package migrating_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"
	"github.com/firebase/genkit/go/genkit"
	genkitx "github.com/firebase/genkit/go/genkit/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/agenttest"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

type Notes struct{ Turns int }

func newGenkit(t *testing.T, script ...agenttest.Reply) (*genkit.Genkit, *agenttest.Model) {
	t.Helper()
	g := genkit.Init(t.Context(), genkit.WithExperimental(), genkit.WithDefaultModel("test/model"))
	return g, agenttest.DefineModel(t, g, "test/model", script...)
}

func stopAfter[S any](t *testing.T, agent *runtime.Agent[S]) *runtime.Agent[S] {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, agent.Shutdown(context.Background())) })
	return agent
}

func before(ctx context.Context, g *genkit.Genkit, st aix.SessionStore[Notes]) (*aix.AgentOutput[Notes], error) {
	agent := genkitx.DefineCustomAgent(g, "coder",
		func(ctx context.Context, out aix.Responder, sess *aix.SessionRunner[Notes]) (*aix.AgentResult, error) {
			err := sess.Run(ctx, func(ctx context.Context, _ *aix.AgentInput) (*aix.TurnResult, error) {
				resp, err := genkit.Generate(ctx, g, ai.WithMessages(sess.Messages()...),
					ai.WithStreaming(func(_ context.Context, c *ai.ModelResponseChunk) error { out.SendModelChunk(c); return nil }))
				if err != nil {
					return nil, err
				}
				sess.SetMessages(resp.History())
				sess.UpdateCustom(func(n Notes) Notes { return Notes{n.Turns + 1} })
				return &aix.TurnResult{FinishReason: aix.AgentFinishReason(resp.FinishReason)}, nil
			})
			return sess.Result(), err
		}, aix.WithSessionStore(st))

	reply, err := agent.RunText(ctx, "Hello", aix.WithSessionID[Notes]("alice-1"))
	return reply, err
}

func after(ctx context.Context, g *genkit.Genkit, st store.Store) (*runtime.Agent[Notes], *chat.Response[Notes], error) {
	agent := runtime.DefineCustomAgent("coder",
		func(ctx context.Context, sess *sessionrunner.SessionRunner[Notes]) (*sessionrunner.AgentResult, error) {
			err := sess.Run(ctx, func(ctx context.Context, _ *sessionrunner.AgentInput, _ sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
				resp, err := genkit.Generate(ctx, g, ai.WithMessages(sess.Messages()...), ai.WithStreaming(sess.SendModelChunk))
				if err != nil {
					return nil, err
				}
				sess.UpdateCustom(func(n Notes) Notes { return Notes{n.Turns + 1} })
				return sessionrunner.ResultOf(resp), nil
			})
			return sess.Result(), err
		}, st, runtime.WithGenkit(g))

	reply, err := agent.Chat(chat.WithSessionID("alice-1")).Send(ctx, "Hello")
	return agent, reply, err
}

func carryOver(ctx context.Context, old aix.SnapshotReader[Notes], agent *runtime.Agent[Notes], id string) error {
	last, err := old.GetLatestSnapshot(ctx, id)
	if err != nil {
		return err
	}
	if last == nil || last.State == nil || !last.Status.Terminal() {
		return fmt.Errorf("session %q has no settled state", id)
	}
	_, err = agent.Chat(chat.WithSessionID(id)).Edit(ctx, func(ctx context.Context, _ *sessionrunner.Session) error {
		sess, err := sessionrunner.FromContext[Notes](ctx)
		if err != nil {
			return err
		}
		if sess.MessageCount() > 0 {
			return fmt.Errorf("session %q is in use already", id)
		}
		sess.SetMessages(last.State.Messages)
		sess.AddArtifacts(last.State.Artifacts...)
		sess.UpdateCustom(func(Notes) Notes { return last.State.Custom })
		return nil
	})
	return err
}

func TestBeforeAndAfterDoTheSame(t *testing.T) {
	g, _ := newGenkit(t, agenttest.Text("Hi, ", "Alice"))
	old := localstore.NewInMemorySessionStore[Notes]()
	theirs, err := before(t.Context(), g, old)
	require.NoError(t, err)
	want, err := old.GetLatestSnapshot(t.Context(), "alice-1")
	require.NoError(t, err)

	g, _ = newGenkit(t, agenttest.Text("Hi, ", "Alice"))
	agent, ours, err := after(t.Context(), g, memstore.New())
	stopAfter(t, agent)
	require.NoError(t, err)
	got, err := ours.Snapshot(t.Context())
	require.NoError(t, err)

	assert.Equal(t, "Hi, Alice", theirs.Message.Text())
	assert.Equal(t, "Hi, Alice", ours.Text())
	assert.Equal(t, theirs.FinishReason, ours.FinishReason)
	assert.JSONEq(t, jsonOf(t, want.State.Messages), jsonOf(t, got.Messages))
	assert.Equal(t, Notes{1}, want.State.Custom)
	assert.Equal(t, Notes{1}, got.State)
}
