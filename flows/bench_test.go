package flows_test

import (
	"context"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// BenchmarkModel compares Model with a bare Generate, on 100 turns of history.
func BenchmarkModel(b *testing.B) {
	g := standIn(b.Context())
	bare := func(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		resp, err := genkit.Generate(ctx, g, ai.WithMessages(turn.Session.Messages()...), ai.WithStreaming(turn.Session.SendModelChunk))
		return sessionrunner.ResultOf(resp), err
	}
	for name, h := range map[string]sessionrunner.TurnHandler{"Generate": bare, "Model": flows.Model(g)} {
		b.Run(name, func(b *testing.B) {
			agent := runtime.DefineAgent("agent", h, memstore.New())
			c := agent.Chat()
			for range 100 {
				_, err := c.Send(b.Context(), "hello")
				require.NoError(b, err)
			}
			b.ReportAllocs()
			for b.Loop() {
				_, err := agent.Chat(chat.WithSnapshotID(c.SnapshotID())).Send(b.Context(), "hello")
				require.NoError(b, err)
			}
			require.NoError(b, agent.Shutdown(b.Context()))
		})
	}
}
