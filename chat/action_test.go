package chat_test

import (
	"context"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"
	"github.com/firebase/genkit/go/core/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
)

// genkitEcho is echo for Genkit's own runtime.
func genkitEcho(ctx context.Context, _ aix.Responder, s *aix.SessionRunner[notes]) (*aix.AgentResult, error) {
	err := s.Run(ctx, func(_ context.Context, in *input) (*aix.TurnResult, error) {
		if in.Message.Text() == "fail" {
			return nil, sample.ErrBoom
		}
		s.UpdateCustom(func(n notes) notes { n.Count++; return n })
		s.AddMessages(ai.NewModelTextMessage("re:" + in.Message.Text()))
		return nil, nil
	})
	return s.Result(), err
}

func TestGenkitsOwnAgents(t *testing.T) {
	for name, agent := range map[string]api.BidiAction{
		"held":   aix.NewCustomAgent("held", genkitEcho),
		"stored": aix.NewCustomAgent("stored", genkitEcho, aix.WithSessionStore(localstore.NewInMemorySessionStore[notes]())),
	} {
		t.Run(name, func(t *testing.T) {
			c := chat.New[notes](agent)
			sample.Send(t, c, "a")
			_, err := c.Send(t.Context(), "fail")
			require.ErrorIs(t, err, chat.ErrFailed)
			state, err := sample.Send(t, c, "b").State(t.Context())
			require.NoError(t, err)
			assert.Equal(t, 2, state.Count)
			assert.Equal(t, strings.Fields("a re:a b re:b"), sample.History(t, c))
		})
	}
}
