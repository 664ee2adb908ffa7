package fleet_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestAnotherAgentsUnknownOutcomeIsThisTurnsFailure(t *testing.T) {
	onPairs(t, func(t *testing.T, a, b *instance) {
		first, _ := a.occupy(t, keyed)
		a.outcome <- fmt.Errorf("asking a sub-agent: %w", chat.ErrOutcomeUnknown)
		require.ErrorIs(t, first.err(), chat.ErrFailed)

		again := b.send(t, "hold", keyed).err()
		require.ErrorIs(t, again, chat.ErrFailed)
		assert.NotErrorIs(t, again, chat.ErrOutcomeUnknown)
		assert.Zero(t, b.runs.Load())
	})
}

func TestARepeatedKeyDoesNotRewindAPinnedChat(t *testing.T) {
	a := start(t, memstore.New())
	c := a.Chat(chat.WithSnapshotID(a.send(t, "one").ok(t).SnapshotID))
	for _, text := range []string{"two", "three", "two", "four"} {
		begin(t.Context(), c, text, chat.WithKey(text)).ok(t)
	}
	a.requireTurns(t, "one", "two", "three", "four")
}

func TestARetryAndAFollowerGetTheAgentsOwnResult(t *testing.T) {
	notes := &sessionrunner.Artifact{Name: "notes", Parts: []*ai.Part{ai.NewTextPart("kept")}}
	agent := runtime.DefineCustomAgent("agent", func(ctx context.Context, sess *sessionrunner.SessionRunner[any]) (*sessionrunner.AgentResult, error) {
		err := sess.Run(ctx, func(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			sess.AddArtifacts(notes)
			return nil, nil
		})
		return &sessionrunner.AgentResult{Message: ai.NewModelTextMessage("never stored"), Artifacts: sess.Artifacts()}, err
	}, memstore.New())
	defer agent.Shutdown(t.Context()) //nolint:errcheck // Nothing is running.

	c := agent.Chat(inSession)
	replies := []*chat.Response[any]{begin(t.Context(), c, "one", keyed).ok(t), begin(t.Context(), c, "one", keyed).ok(t), nil}
	task, err := c.Detach(t.Context(), "two")
	require.NoError(t, err)
	for chunk, err := range task.Stream(t.Context()) {
		require.NoError(t, err)
		replies[2] = chunk.Response
	}
	for _, reply := range replies {
		assert.Equal(t, "never stored", reply.Text())
		assert.Equal(t, []*sessionrunner.Artifact{notes}, reply.Artifacts)
	}
}

func TestAMessageThatNoSessionCouldHoldIsRefusedBeforeItsTurn(t *testing.T) {
	a := start(t, memstore.New(), runtime.WithMaxStateBytes(100))
	require.ErrorIs(t, a.send(t, strings.Repeat("x", 101)).err(), chat.ErrTooLarge)
	assert.Zero(t, a.runs.Load())
	_, err := a.Chat(inSession).Snapshots(t.Context())
	assert.ErrorIs(t, err, chat.ErrNotFound)
}

// hanging is a store whose commits wait for a gate, whatever their context says.
type hanging struct {
	*memstore.Store
	gate chan struct{}
}

func (h hanging) Commit(ctx context.Context, key store.Key, change store.Change) error {
	<-h.gate // The test learns of the commit,
	<-h.gate // and lets it go on.
	return h.Store.Commit(ctx, key, change)
}

func TestAHangingCommitHoldsNeitherItsCallerNorShutdown(t *testing.T) {
	t.Parallel()
	st := hanging{memstore.New(), make(chan struct{})}
	defer close(st.gate)
	a := newInstance(st, longLease)
	sent := a.send(t, "one")
	st.gate <- struct{}{}
	assert.ErrorIs(t, a.Shutdown(ended()), context.Canceled)
	assert.ErrorIs(t, sent.err(), chat.ErrOutcomeUnknown)
}
