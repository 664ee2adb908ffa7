package runtime_test

import (
	"context"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

func TestAnAnswerWithoutRunIsStillSaved(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := runtime.DefineCustomAgent("agent", func(_ context.Context, s *session) (*sessionrunner.AgentResult, error) {
			s.UpdateCustom(func(n notes) notes { n.Count++; return n })
			return &sessionrunner.AgentResult{Message: ai.NewModelTextMessage("closed"), FinishReason: sessionrunner.FinishReasonBlocked}, nil
		}, st).Chat()

		reply := sample.Send(t, c, "hello")
		require.Equal(t, "closed", reply.Text())
		require.Equal(t, sessionrunner.FinishReasonBlocked, reply.FinishReason)
		require.Equal(t, []string{"hello"}, sample.History(t, c))
		require.Equal(t, 1, sample.Snapshot(t, c).State.Count)
	})
}

func TestAResultCannotHideAFailedTurn(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := runtime.DefineCustomAgent("agent", func(ctx context.Context, s *session) (*sessionrunner.AgentResult, error) {
			err := s.Run(ctx, func(context.Context, *input, turn) (*result, error) {
				return &result{FinishReason: sessionrunner.FinishReasonFailed}, nil
			})
			return &sessionrunner.AgentResult{FinishReason: sessionrunner.FinishReasonStop}, err
		}, st).Chat()

		_, err := c.Send(t.Context(), "hello")
		require.ErrorIs(t, err, chat.ErrFailed)
	})
}
