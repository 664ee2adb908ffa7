package sessionrunner_test

import (
	"context"
	"errors"
	"math"
	"sync"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestAccessorsCopy(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := sample.Define(st, func(_ context.Context, s *session, _ string) (*result, error) {
			message, extra := ai.NewModelTextMessage("kept"), map[string]any{"k": "kept"}
			artifact := &sessionrunner.Artifact{Name: "kept"}
			s.AddMessages(message)
			s.AddArtifacts(artifact)
			s.UpdateCustom(func(notes) notes { return notes{Extra: extra} })
			message.Content[0].Text, artifact.Name, extra["k"] = "x", "x", "x"
			s.Messages()[0].Content[0].Text, s.LastMessage().Content[0].Text, s.Artifacts()[0].Name = "x", "x", "x"
			got, _ := s.Custom().Extra.(map[string]any)
			clear(got)
			assert.Empty(t, s.LastMessages(-1))
			assert.Equal(t, []string{"kept"}, sample.Texts(s.LastMessages(1)))
			assert.Len(t, s.LastMessages(9), 2)
			return nil, nil
		}).Chat()
		reply := sample.Send(t, c, "a")
		reply.Message.Content[0].Text, reply.Artifacts[0].Name = "x", "x"
		sample.Snapshot(t, c).Messages[0].Content[0].Text = "x"
		head := sample.Snapshot(t, c)
		assert.Equal(t, []string{"a", "kept"}, sample.Texts(head.Messages))
		assert.Equal(t, "kept", head.Artifacts[0].Name)
		assert.Equal(t, map[string]any{"k": "kept"}, head.State.Extra)
	})
}

func TestUnsavableValueFailsTheTurn(t *testing.T) {
	nan := map[string]any{"score": math.NaN()}
	for where, write := range map[string]func(*session){
		`custom.extra["score"]`: func(s *session) { s.UpdateCustom(func(notes) notes { return notes{Extra: nan} }) },
		`metadata["score"]`:     func(s *session) { s.AddMessages(ai.NewMessage(ai.RoleModel, nan, ai.NewTextPart("x"))) },
		`content[1]`:            func(s *session) { s.AddMessages(ai.NewModelMessage(ai.NewTextPart("x"), nil)) },
		`messages[0]`:           func(s *session) { s.SetMessages([]*ai.Message{nil}) },
		`artifact`:              func(s *session) { s.AddArtifacts(nil) },
		`["pipe"]`: func(s *session) {
			s.AddArtifacts(&sessionrunner.Artifact{Metadata: map[string]any{"pipe": make(chan int)}})
		},
		`reserved`:            func(s *session) { s.AddArtifacts(&sessionrunner.Artifact{Name: "turnloop:slots"}) },
		`slots["s"]["score"]`: func(s *session) { _ = sessionrunner.NewSlot[any]("s").Set(s.Session, nan) },
	} {
		t.Run(where, func(t *testing.T) {
			sample.BothModes(t, func(t *testing.T, st store.Store) {
				c := sample.Define(st, func(ctx context.Context, s *session, text string) (*result, error) {
					write(s)
					return sample.Echo(ctx, s, text)
				}).Chat()
				_, err := c.Send(t.Context(), "a")
				require.ErrorIs(t, err, sessionrunner.ErrUnsavable)
				require.ErrorContains(t, err, where)
				assert.Empty(t, sample.History(t, c))
			})
		})
	}
}

func TestConcurrentWrites(t *testing.T) {
	c := sample.Define(memstore.New(), func(ctx context.Context, s *session, text string) (*result, error) {
		var writers sync.WaitGroup
		for range 100 {
			writers.Go(func() { _, _ = sample.Echo(ctx, s, text) })
		}
		writers.Wait()
		return nil, nil
	}).Chat()
	state, err := sample.Send(t, c, "a").State(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 100, state.Count)
	assert.Len(t, sample.History(t, c), 101)
}

func TestSlotsFollowTheTurn(t *testing.T) {
	slot := sessionrunner.NewSlot[string]("seen")
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		agent := sample.Define(st, func(ctx context.Context, s *session, text string) (*result, error) {
			seen, err := slot.Get(s.Session)
			assert.NoError(t, errors.Join(err, slot.Set(s.Session, seen+text)))
			_, err = sessionrunner.NewSlot[int]("seen").Get(s.Session)
			assert.ErrorIs(t, err, sessionrunner.ErrStateType)
			assert.Empty(t, s.Artifacts())
			if text != "fail" {
				text = seen + text
			}
			return sample.Echo(ctx, s, text)
		})
		c := agent.Chat()
		first := sample.Send(t, c, "a")
		_, err := c.Send(t.Context(), "fail")
		require.ErrorIs(t, err, sample.ErrBoom)
		assert.Equal(t, "re:ab", sample.Send(t, c, "b").Text())
		assert.Empty(t, first.Artifacts)
		assert.Empty(t, sample.Snapshot(t, c).Artifacts)
		if st != nil {
			assert.Equal(t, "re:ac", sample.Send(t, agent.Chat(chat.WithSnapshotID(first.SnapshotID)), "c").Text())
		}
	})
	require.ErrorIs(t, slot.Set(nil, ""), sessionrunner.ErrNoSession)
}

func TestFromContext(t *testing.T) {
	_, err := sessionrunner.FromContext[notes](t.Context())
	require.ErrorIs(t, err, sessionrunner.ErrNoSession)
	assert.Nil(t, sessionrunner.SessionFrom(t.Context()))

	c := sample.Define(nil, func(ctx context.Context, s *session, text string) (*result, error) {
		assert.Same(t, s.Session, sessionrunner.SessionFrom(ctx))
		_, err := sessionrunner.FromContext[int](ctx)
		assert.ErrorIs(t, err, sessionrunner.ErrStateType)
		found, err := sessionrunner.FromContext[notes](ctx)
		if err != nil {
			return nil, err
		}
		aix.ArtifactStoreFromContext(ctx).AddArtifacts(&sessionrunner.Artifact{Name: "from middleware"})
		return sample.Echo(ctx, found, text)
	}).Chat()
	reply := sample.Send(t, c, "a")
	assert.Equal(t, "re:a", reply.Text())
	require.Len(t, reply.Artifacts, 1)
	assert.Equal(t, "from middleware", reply.Artifacts[0].Name)
}

func TestSendChunkRefusesTheRuntimesChunks(t *testing.T) {
	sample.Send(t, sample.Define(nil, func(ctx context.Context, s *session, _ string) (*result, error) {
		for _, chunk := range []*sessionrunner.AgentStreamChunk{nil, {TurnEnd: &aix.TurnEnd{}}, {CustomPatch: aix.JSONPatch{}}} {
			assert.ErrorIs(t, s.SendChunk(ctx, chunk), chat.ErrInvalidInput)
		}
		return nil, nil
	}).Chat(), "a")
}
