package chat_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestViewAndEditReachSlotsBetweenTurns(t *testing.T) {
	visits := sessionrunner.NewSlot[int]("visits")
	count := func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		n, err := visits.Get(turn.Session)
		turn.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprint(n + 1)))
		return nil, errors.Join(err, visits.Set(turn.Session, n+1))
	}
	handler := sessionrunner.Scope("member", nil, sessionrunner.Scope("window", nil, count, sessionrunner.WithSharedSlots()))

	for name, st := range map[string]store.Store{"stored": memstore.New(), "held": nil} {
		t.Run(name, func(t *testing.T) {
			ctx, c := t.Context(), runtime.DefineAgent("agent", handler, st).Chat()
			read := func() (n int) {
				require.NoError(t, c.View(ctx, func(_ context.Context, s *sessionrunner.Session) (err error) {
					n, err = visits.Get(s.Within("member"))
					return err
				}))
				return n
			}
			set := func(n int, outcome error) func(context.Context, *sessionrunner.Session) error {
				return func(_ context.Context, s *sessionrunner.Session) error {
					return errors.Join(visits.Set(s.Within("member"), n), outcome)
				}
			}
			require.Zero(t, read())

			_, err := c.Edit(ctx, set(40, nil))
			require.NoError(t, err)
			reply, err := c.Send(ctx, "hello")
			require.NoError(t, err)
			require.Equal(t, "41", reply.Text())

			refused := errors.New("refused")
			_, err = c.Edit(ctx, set(0, refused))
			require.ErrorIs(t, err, refused)
			require.ErrorIs(t, c.View(ctx, set(0, nil)), sessionrunner.ErrLateWrite)
			require.Equal(t, 41, read())
		})
	}
}

func TestAnEditIsASnapshotButNoTurn(t *testing.T) {
	ctx := t.Context()
	var seen sessionrunner.TurnContext
	c := runtime.DefineAgent("agent", func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		seen = turn
		return nil, nil
	}, memstore.New()).Chat(chat.WithSessionID("s"))

	_, err := c.Edit(ctx, func(context.Context, *sessionrunner.Session) error { return errors.New("refused") })
	require.ErrorIs(t, err, chat.ErrFailed)
	_, err = c.Snapshots(ctx)
	require.ErrorIs(t, err, chat.ErrNotFound, "a failed edit starts no session")

	edit, err := c.Edit(ctx, func(_ context.Context, s *sessionrunner.Session) error {
		s.AddMessages(ai.NewSystemTextMessage("Be brief."))
		return nil
	})
	require.NoError(t, err)
	_, err = c.Send(ctx, "hello")
	require.NoError(t, err)
	require.Equal(t, edit.SnapshotID, seen.ParentSnapshotID)
	require.Zero(t, seen.TurnIndex)
}
