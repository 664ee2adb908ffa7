package storage_test

import (
	"context"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

// pastFloat is the first integer that a float64 cannot hold.
const pastFloat int64 = 9007199254740993

func values() map[string]any {
	return map[string]any{"id": pastFloat, "ratio": 0.1, "text": "日本語\x00", "list": []any{-pastFloat, nil, true, []any{}}}
}

func everyPart() []*ai.Part {
	parts := []*ai.Part{
		ai.NewTextPart("hello"),
		ai.NewJSONPart(`{"a":1}`),
		ai.NewMediaPart("image/png", "data:image/png;base64,AAAA"),
		{Kind: ai.PartData, Data: values()},
		ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Ref: "1", Input: values()}),
		ai.NewToolResponsePart(&ai.ToolResponse{Name: "pay", Ref: "1", Output: values(), Content: []*ai.Part{ai.NewTextPart("receipt")}}),
		ai.NewCustomPart(values()),
		ai.NewReasoningPart("thinking", []byte{0, 255}),
		ai.NewResourcePart("file:///notes"),
	}
	for _, part := range parts {
		if part.Metadata == nil {
			part.Metadata = map[string]any{}
		}
		part.Metadata["id"] = pastFloat
	}
	return parts
}

func TestEveryPartKindAndLargeIntegerSurvivesStorage(t *testing.T) {
	t.Parallel()
	type account struct {
		ID    int64
		Extra map[string]any
	}
	state := account{ID: pastFloat, Extra: values()}
	input := &ai.Message{Role: ai.RoleUser, Content: []*ai.Part{ai.NewTextPart("save")}, Metadata: values()}
	message := &ai.Message{Role: ai.RoleModel, Content: everyPart(), Metadata: values()}
	artifact := &sessionrunner.Artifact{Name: "all", Parts: everyPart(), Metadata: values()}
	save := func(ctx context.Context, sess *sessionrunner.SessionRunner[account]) (*sessionrunner.AgentResult, error) {
		err := sess.Run(ctx, func(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			sess.AddMessages(message)
			sess.AddArtifacts(artifact)
			sess.UpdateCustom(func(account) account { return state })
			return nil, nil
		})
		return sess.Result(), err
	}

	backends.Run(t, func(t *testing.T, open func() store.Store) {
		warm := startFunc(t, agentName, open(), save)
		reply, err := warm.Chat(inSession).SendInput(bounded(t), &sessionrunner.AgentInput{Message: input})
		require.NoError(t, err)
		assert.Equal(t, message, reply.Message)
		streamed, err := reply.State(bounded(t))
		require.NoError(t, err)
		assert.Equal(t, state, streamed)

		for name, agent := range map[string]*runtime.Agent[account]{"warm": warm, "cold": startFunc(t, agentName, open(), save)} {
			head, err := agent.Chat(inSession).Snapshot(bounded(t))
			require.NoError(t, err)
			assert.Equal(t, []*ai.Message{input, message}, head.Messages, name)
			assert.Equal(t, []*sessionrunner.Artifact{artifact}, head.Artifacts, name)
			assert.Equal(t, state, head.State, name)
		}
	})
}
