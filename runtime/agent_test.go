package runtime_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// around makes an agent that echoes, and runs code before and after Run.
func around(st store.Store, before, after func(*session)) *runtime.Agent[notes] {
	return runtime.DefineCustomAgent("agent", func(ctx context.Context, s *session) (*sessionrunner.AgentResult, error) {
		before(s)
		_ = s.Run(ctx, func(ctx context.Context, in *input, _ turn) (*result, error) {
			return sample.Echo(ctx, s, in.Message.Text())
		})
		after(s)
		return s.Result(), nil
	}, st)
}

func TestWritesBeforeRunBelongToTheFirstTurn(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := around(st, func(s *session) {
			s.AddMessages(ai.NewSystemTextMessage(fmt.Sprint("saw ", s.MessageCount())))
		}, func(*session) {}).Chat()
		sample.Send(t, c, "a")
		_, err := c.Send(t.Context(), "fail")
		require.ErrorIs(t, err, sample.ErrBoom, "even though the agent dropped Run's error")
		sample.Send(t, c, "b")
		assert.Equal(t, []string{"saw 0", "a", "re:a", "saw 3", "b", "re:b"}, sample.History(t, c))
	})
}

func TestWriteAfterTheLastTurnFails(t *testing.T) {
	for name, write := range map[string]func(*session){
		"message":  func(s *session) { s.AddMessages(ai.NewModelTextMessage("late")) },
		"history":  func(s *session) { s.SetMessages(nil) },
		"custom":   func(s *session) { s.UpdateCustom(func(notes) notes { return notes{Count: 9} }) },
		"artifact": func(s *session) { s.AddArtifacts(&sessionrunner.Artifact{Name: "late"}) },
		"slot":     func(s *session) { _ = sessionrunner.NewSlot[int]("late").Set(s.Session, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			sample.BothModes(t, func(t *testing.T, st store.Store) {
				c := around(st, func(*session) {}, write).Chat()
				reply, err := c.Send(t.Context(), "a")
				require.ErrorIs(t, err, sessionrunner.ErrLateWrite)
				assert.Equal(t, status.FailedPrecondition, status.Of(err))
				head := sample.Snapshot(t, c)
				assert.Equal(t, []string{"a", "re:a"}, sample.Texts(head.Messages))
				assert.Empty(t, head.Artifacts)
				state, err := reply.State(t.Context())
				require.NoError(t, err)
				assert.Equal(t, 1, state.Count)
			})
		})
	}
}

func TestTurnContext(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		var got turn
		agent := runtime.DefineAgent("agent", func(_ context.Context, _ *input, tc turn) (*result, error) {
			got = tc
			return nil, nil
		}, st)
		c := agent.Chat()
		first := sample.Send(t, c, "a")
		assert.Equal(t, turn{Session: got.Session, SnapshotID: first.SnapshotID}, got)
		second := sample.Send(t, c, "b")
		assert.Equal(t, first.SessionID, got.Session.ID())
		if st == nil {
			assert.Equal(t, turn{Session: got.Session}, got)
			return
		}
		assert.Equal(t, turn{Session: got.Session, SnapshotID: second.SnapshotID, ParentSnapshotID: first.SnapshotID, TurnIndex: 1}, got)
		branch := sample.Send(t, agent.Chat(chat.WithSnapshotID(first.SnapshotID)), "c")
		assert.Equal(t, turn{Session: got.Session, SnapshotID: branch.SnapshotID, ParentSnapshotID: first.SnapshotID, TurnIndex: 1}, got)
	})
}

func TestClockLoggerAndDescription(t *testing.T) {
	now := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	var logged bytes.Buffer
	agent := sample.Define(memstore.New(), func(_ context.Context, s *session, _ string) (*result, error) {
		panic(s.Now().Format(time.DateOnly))
	}, runtime.WithClock(func() time.Time { return now }), runtime.WithDescription("Tells the date."),
		runtime.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
	c := agent.Chat(chat.WithSessionID("s1"))
	_, err := c.Send(t.Context(), "a")
	require.ErrorContains(t, err, "2001-02-03")
	assert.Equal(t, now, sample.Snapshot(t, c).CreatedAt.UTC())
	for _, want := range []string{"agent=agent", "session=s1", "2001-02-03", "stack="} {
		assert.Contains(t, logged.String(), want)
	}
	assert.Equal(t, "Tells the date.", agent.Desc().Description)
}

func TestDefinePanics(t *testing.T) {
	refused := func(want string, attempt func()) {
		defer func() { assert.Contains(t, fmt.Sprint(recover()), want) }()
		attempt()
	}
	idle := func(context.Context, *input, turn) (*result, error) { return nil, nil }
	for _, name := range []string{"", "..", "a b", "a/b", "a\n", "\xff", strings.Repeat("a", 129)} {
		refused("a name has", func() { runtime.DefineAgent(name, idle, nil) })
	}
	refused("function is nil", func() { runtime.DefineAgent("a", nil, nil) })
	refused("function is nil", func() { runtime.DefineCustomAgent[notes]("a", nil, nil) })
	refused("nil *memstore.Store", func() { runtime.DefineAgent("a", idle, (*memstore.Store)(nil)) })
	for want, opt := range map[string]runtime.Option{
		"option is nil": nil, "WithGenkit": runtime.WithGenkit(nil), "WithOwner": runtime.WithOwner(nil),
		"WithLogger": runtime.WithLogger(nil), "WithClock": runtime.WithClock(nil), "WithLease": runtime.WithLease(0),
		"WithTurnTimeout": runtime.WithTurnTimeout(-1), "WithCacheBytes": runtime.WithCacheBytes(-1),
	} {
		refused(want, func() { runtime.DefineAgent("a", idle, nil, opt) })
	}
}

func TestStateOfAnotherTypeIsLeftAlone(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := sample.Define(st, sample.Echo).Chat()
		sample.Send(t, c, "a")
		saved, err := c.Save()
		require.NoError(t, err)
		other := runtime.DefineCustomAgent("agent", sessionrunner.Loop[[]string](func(context.Context, *input, turn) (*result, error) {
			return nil, sample.ErrBoom
		}), st)
		_, err = other.Chat(chat.WithSaved(saved)).Send(t.Context(), "b")
		require.ErrorIs(t, err, sessionrunner.ErrStateType)
		sample.Send(t, c, "c")
		assert.Equal(t, 2, sample.Snapshot(t, c).State.Count)
	})
}
