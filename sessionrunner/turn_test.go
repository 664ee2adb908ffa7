package sessionrunner_test

import (
	"context"
	"slices"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestResultOfStoresOnlyTheConversation(t *testing.T) {
	assert.Nil(t, sessionrunner.ResultOf(nil))
	g := genkit.Init(t.Context())
	for name, systemRole := range map[string]bool{"test/system": true, "test/plain": false} {
		model := genkit.DefineModelAction(g, name, &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, SystemRole: systemRole}},
			func(_ context.Context, req *ai.ModelRequest, _ any, _ ai.ModelStreamCallback) (*ai.ModelResponse, error) {
				return &ai.ModelResponse{Request: req, Message: ai.NewModelTextMessage(`{"count":1}`), FinishReason: ai.FinishReasonStop}, nil
			})
		t.Run(name, func(t *testing.T) {
			sample.BothModes(t, func(t *testing.T, st store.Store) {
				c := sample.Define(st, func(ctx context.Context, s *session, _ string) (*result, error) {
					resp, err := genkit.Generate(ctx, g, ai.WithModel(model), ai.WithSystem("Be brief."), ai.WithMessages(s.Messages()...),
						ai.WithTextDocs("A document."), ai.WithOutputType(struct {
							Count int `json:"count"`
						}{}))
					return sessionrunner.ResultOf(resp), err
				}).Chat()
				sample.Send(t, c, "a")
				sample.Send(t, c, "b")
				assert.Equal(t, []string{"a", `{"count":1}`, "b", `{"count":1}`}, sample.History(t, c))
			})
		})
	}
}

func TestResultKeepsWhatTheHistoryAlreadyHad(t *testing.T) {
	marked := func(text, purpose string) *ai.Part {
		p := ai.NewTextPart(text)
		p.Metadata = map[string]any{"purpose": purpose}
		return p
	}
	c := sample.Define(nil, func(_ context.Context, s *session, _ string) (*result, error) {
		s.SetMessages(append([]*ai.Message{ai.NewSystemTextMessage("own")}, s.Messages()...))
		all := s.Messages()
		all[1].Content = append(all[1].Content, marked(" injected", "output"))
		return &result{Messages: slices.Concat([]*ai.Message{ai.NewSystemTextMessage("front")}, all, []*ai.Message{ai.NewModelTextMessage("ok")})}, nil
	}).Chat()
	_, err := c.SendInput(t.Context(), &input{Message: ai.NewUserMessage(ai.NewTextPart("a"), marked(" attached", "context"))})
	require.NoError(t, err)
	assert.Equal(t, []string{"own", "a attached", "ok"}, sample.History(t, c))
}

func TestResultMustContinueTheHistory(t *testing.T) {
	user, model := ai.NewUserTextMessage("u"), ai.NewModelTextMessage("m")
	for name, messages := range map[string][]*ai.Message{"only the reply": {model}, "too short": {user, model}, "other roles": {user, user, user, model}} {
		t.Run(name, func(t *testing.T) {
			c := sample.Define(memstore.New(), func(ctx context.Context, s *session, text string) (*result, error) {
				if text == "a" {
					return sample.Echo(ctx, s, text)
				}
				return &result{Messages: messages}, nil
			}).Chat()
			sample.Send(t, c, "a")
			_, err := c.Send(t.Context(), "b")
			require.ErrorContains(t, err, "AddMessages")
			require.ErrorContains(t, err, "SetMessages")
			assert.Equal(t, []string{"a", "re:a"}, sample.History(t, c))
		})
	}
}
