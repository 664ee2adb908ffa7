package migrating_test

import (
	"context"
	"errors"
	"sync"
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
	"github.com/turnloop-go/turnloop/store/memstore"
)

func defineTheirs(g *genkit.Genkit, st aix.SessionStore[Notes], turn func(context.Context)) *aix.Agent[Notes] {
	return genkitx.DefineCustomAgent(g, "theirs", func(ctx context.Context, _ aix.Responder, sess *aix.SessionRunner[Notes]) (*aix.AgentResult, error) {
		err := sess.Run(ctx, func(ctx context.Context, _ *aix.AgentInput) (*aix.TurnResult, error) {
			turn(ctx)
			return nil, nil
		})
		return sess.Result(), err
	}, aix.WithSessionStore(st))
}

func defineOurs(t *testing.T, g *genkit.Genkit, turn func(context.Context)) *runtime.Agent[Notes] {
	t.Helper()
	loop := sessionrunner.Loop[Notes](func(ctx context.Context, _ *sessionrunner.AgentInput, _ sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		turn(ctx)
		return nil, nil
	})
	return stopAfter(t, runtime.DefineCustomAgent("ours", loop, memstore.New(), runtime.WithGenkit(g)))
}

func TestGenkitForksOnSendsAtOnce(t *testing.T) {
	g, _ := newGenkit(t)
	st := localstore.NewInMemorySessionStore[Notes]()
	var inside, sends sync.WaitGroup
	inside.Add(2)
	agent := defineTheirs(g, st, func(context.Context) { inside.Done(); inside.Wait() })
	for range 2 {
		sends.Go(func() {
			_, err := agent.RunText(t.Context(), "Hello", aix.WithSessionID[Notes]("s"))
			assert.NoError(t, err)
		})
	}
	sends.Wait()
	last, err := st.GetLatestSnapshot(t.Context(), "s")
	require.NoError(t, err)
	assert.Len(t, last.State.Messages, 1)
}

type fullStore struct{ aix.SessionStore[Notes] }

func (fullStore) SaveSnapshot(context.Context, string, func(*aix.SessionSnapshot[Notes]) (*aix.SessionSnapshot[Notes], error)) (*aix.SessionSnapshot[Notes], error) {
	return nil, errors.New("the disk is full")
}

func TestGenkitSucceedsWithoutSaving(t *testing.T) {
	g, _ := newGenkit(t)
	out, err := defineTheirs(g, fullStore{localstore.NewInMemorySessionStore[Notes]()}, func(context.Context) {}).RunText(t.Context(), "Hello")
	require.NoError(t, err)
	assert.Nil(t, out.Error)
	assert.Empty(t, out.SnapshotID)
}

func TestGenkitTakesAnApprovalTwice(t *testing.T) {
	paid := 0
	g, _ := newGenkit(t, callPay, agenttest.Text("Done"), agenttest.Text("Done"))
	st := localstore.NewInMemorySessionStore[Notes]()
	agent := genkitx.DefineAgent(g, "theirs", aix.InlinePrompt{ai.WithTools(definePay(g, &paid))}, aix.WithSessionStore(st))
	paused, err := chat.New[Notes](agent).Send(t.Context(), "Pay")
	require.NoError(t, err)
	for range 2 {
		_, err := chat.New[Notes](agent, chat.WithSnapshotID(paused.SnapshotID)).SendInput(t.Context(), paused.Interrupts()[0].Restart(nil))
		require.NoError(t, err)
	}
	assert.Equal(t, 2, paid)
}

func TestWhatTheContextHolds(t *testing.T) {
	type found struct {
		genkit, turn bool
		id           string
		messages     int
	}
	var got found
	look := func(ctx context.Context) {
		sess := aix.SessionFromContext[Notes](ctx)
		got = found{genkit.FromContext(ctx) != nil, aix.TurnContextFromContext(ctx) != nil, sess.SessionID(), len(sess.Messages())}
		sess.UpdateCustom(func(Notes) Notes { return Notes{7} })
		sess.AddMessages(ai.NewModelTextMessage("Hi"))
		sess.AddArtifacts(&aix.Artifact{Name: "plan", Parts: []*ai.Part{ai.NewTextPart("Pay.")}})
	}
	g, _ := newGenkit(t)
	run := func(c *chat.Chat[Notes]) *chat.Snapshot[Notes] {
		_, err := c.Send(t.Context(), "Hello")
		require.NoError(t, err)
		snapshot, err := c.Snapshot(t.Context())
		require.NoError(t, err)
		assert.Len(t, snapshot.Artifacts, 1)
		return snapshot
	}

	theirs := run(chat.New[Notes](defineTheirs(g, localstore.NewInMemorySessionStore[Notes](), look), chat.WithSessionID("s")))
	assert.Equal(t, found{true, true, "s", 1}, got)
	assert.Equal(t, Notes{7}, theirs.State)
	assert.Len(t, theirs.Messages, 2)

	ours := run(defineOurs(t, g, look).Chat(chat.WithSessionID("s")))
	assert.Zero(t, got)
	assert.Zero(t, ours.State)
	assert.Len(t, ours.Messages, 1)
}

func TestOnlyGenkitTakesACallersSystemMessage(t *testing.T) {
	g, _ := newGenkit(t)
	in := &aix.AgentInput{Message: ai.NewSystemTextMessage("Be brief.")}
	out, err := defineTheirs(g, localstore.NewInMemorySessionStore[Notes](), func(context.Context) {}).Run(t.Context(), in)
	require.NoError(t, err)
	assert.Equal(t, ai.RoleSystem, out.Message.Role)
	_, err = defineOurs(t, g, func(context.Context) {}).Chat().SendInput(t.Context(), in)
	assert.ErrorIs(t, err, chat.ErrInvalidInput)
}
