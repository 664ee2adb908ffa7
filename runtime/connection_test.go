package runtime_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// converse sends a text on an open connection, and returns the end of its turn.
func converse(t *testing.T, conn api.BidiJSONConnection, text string) *aix.TurnEnd {
	t.Helper()
	require.NoError(t, conn.Send(fmt.Appendf(nil, `{"message":{"content":[{"text":%q}]}}`, text)))
	for data, err := range conn.Receive() {
		require.NoError(t, err)
		var chunk sessionrunner.AgentStreamChunk
		require.NoError(t, json.Unmarshal(data, &chunk))
		if chunk.TurnEnd != nil {
			return chunk.TurnEnd
		}
	}
	require.FailNow(t, "the stream had no turnEnd")
	return nil
}

func hangUp(t *testing.T, conn api.BidiJSONConnection) (output aix.AgentOutput[notes]) {
	t.Helper()
	require.NoError(t, conn.Close())
	data, err := conn.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &output))
	return output
}

func TestRunAgainAfterAFailedTurn(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		var failures []error
		var final []string
		agent := runtime.DefineCustomAgent("agent", func(ctx context.Context, s *session) (*sessionrunner.AgentResult, error) {
			for range 3 {
				err := s.Run(ctx, func(ctx context.Context, in *input, _ turn) (*result, error) {
					return sample.Echo(ctx, s, in.Message.Text())
				})
				if err == nil {
					break
				}
				failures = append(failures, err)
			}
			final = sample.Texts(s.Messages())
			return s.Result(), nil
		}, st)
		conn, err := agent.ConnectJSON(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, sessionrunner.FinishReasonStop, converse(t, conn, "a").FinishReason)
		assert.Equal(t, &aix.TurnEnd{FinishReason: "failed"}, converse(t, conn, "fail"))
		last := converse(t, conn, "b")

		output := hangUp(t, conn)
		assert.Equal(t, sessionrunner.FinishReasonStop, output.FinishReason)
		assert.Equal(t, last.SnapshotID, output.SnapshotID)
		assert.Equal(t, []error{sample.ErrBoom}, failures)
		assert.Equal(t, []string{"a", "re:a", "b", "re:b"}, final)
	})
}

func TestConnectionHoldsNoLeaseBetweenTurns(t *testing.T) {
	agent := sample.Define(memstore.New(), sample.Echo)
	conn, err := agent.ConnectJSON(t.Context(), &api.BidiJSONOptions{Init: []byte(`{"sessionId":"s"}`)})
	require.NoError(t, err)
	c := agent.Chat(chat.WithSessionID("s"))
	converse(t, conn, "a")
	sample.Send(t, c, "b")
	converse(t, conn, "c")
	assert.Equal(t, "re:c", hangUp(t, conn).Message.Text())
	assert.Equal(t, []string{"a", "re:a", "b", "re:b", "c", "re:c"}, sample.History(t, c))
}

func TestConnectionClosedWithoutInput(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		conn, err := sample.Define(st, sample.Echo).ConnectJSON(t.Context(), nil)
		require.NoError(t, err)
		output := hangUp(t, conn)
		assert.Nil(t, output.Error)
		assert.Empty(t, output.SnapshotID)
	})
}

func TestConnectionEndsOnBadInput(t *testing.T) {
	conn, err := sample.Define(memstore.New(), sample.Echo).ConnectJSON(t.Context(), nil)
	require.NoError(t, err)
	converse(t, conn, "a")
	require.ErrorIs(t, conn.Send([]byte(`{"message":{"content":[null]}}`)), chat.ErrInvalidInput)
	_, err = conn.Output()
	require.ErrorIs(t, err, chat.ErrInvalidInput)
}
