package sessionrunner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func lastOnly(all []*ai.Message) []*ai.Message { return all[len(all)-1:] }

func TestScopeMergesOnlyWhatItAdds(t *testing.T) {
	var reply *ai.Message
	for name, edit := range map[string]func(*sessionrunner.Session) *result{
		"append": func(s *sessionrunner.Session) *result { s.AddMessages(reply); return nil },
		"result": func(s *sessionrunner.Session) *result { return &result{Messages: append(s.Messages(), reply)} },
		"trim": func(s *sessionrunner.Session) *result {
			s.SetMessages([]*ai.Message{s.LastMessage(), reply})
			return nil
		},
		"replace": func(s *sessionrunner.Session) *result { s.SetMessages([]*ai.Message{reply}); return nil },
		"prepend": func(s *sessionrunner.Session) *result {
			s.SetMessages(slices.Concat([]*ai.Message{ai.NewSystemTextMessage("private")}, s.Messages(), []*ai.Message{reply}))
			return nil
		},
		"redact": func(s *sessionrunner.Session) *result {
			all := s.Messages()
			all[len(all)-1].Content[0].Text = "redacted"
			s.SetMessages(append(all, reply))
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, view := range []func([]*ai.Message) []*ai.Message{nil, lastOnly} {
				c := runtime.DefineAgent("agent", sessionrunner.Scope("s", view, func(ctx context.Context, _ *input, tc turn) (*result, error) {
					assert.Same(t, tc.Session, sessionrunner.SessionFrom(ctx))
					reply = ai.NewModelTextMessage(fmt.Sprint("new", tc.TurnIndex))
					return edit(tc.Session), nil
				}), memstore.New()).Chat()
				sample.Send(t, c, "a")
				sample.Send(t, c, "a")
				assert.Equal(t, []string{"a", "new0", "a", "new1"}, sample.History(t, c))
			}
		})
	}
}

func TestScopeHasItsOwnSlots(t *testing.T) {
	slot := sessionrunner.NewSlot[int]("n")
	count := func(_ context.Context, _ *input, tc turn) (*result, error) {
		n, err := slot.Get(tc.Session)
		tc.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprint(n)))
		return nil, errors.Join(err, slot.Set(tc.Session, n+1))
	}
	failing := func(_ context.Context, _ *input, tc turn) (*result, error) {
		tc.Session.AddMessages(ai.NewModelTextMessage("lost"))
		return nil, sample.ErrBoom
	}
	scope := sessionrunner.Scope
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := runtime.DefineAgent("agent", func(ctx context.Context, in *input, tc turn) (*result, error) {
			for _, h := range []sessionrunner.TurnHandler{
				count, scope("a", nil, count), scope("a/b", nil, count), scope("a", nil, scope("b", nil, count)), scope("c", nil, failing),
				scope("quiet", nil, count, sessionrunner.WithMerge(func([]*ai.Message) []*ai.Message { return nil })),
			} {
				_, _ = h(ctx, in, tc)
			}
			return nil, nil
		}, st).Chat()
		sample.Send(t, c, "x")
		sample.Send(t, c, "y")
		assert.Equal(t, strings.Fields("x 0 0 0 0 y 1 1 1 1"), sample.History(t, c))
	})
}

func TestScopeMergesAResolvedInterrupt(t *testing.T) {
	g := genkit.Init(t.Context())
	pay := genkit.DefineTool(g, "pay", "Pays.", func(ctx *ai.ToolContext, _ struct{}) (string, error) {
		if ctx.Resumed == nil {
			return "", ctx.Interrupt(&ai.InterruptOptions{})
		}
		return "paid", nil
	})
	model := genkit.DefineModelAction(g, "test/payer", &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, Tools: true}},
		func(_ context.Context, req *ai.ModelRequest, _ any, _ ai.ModelStreamCallback) (*ai.ModelResponse, error) {
			part := ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Ref: "1", Input: map[string]any{}})
			if req.Messages[len(req.Messages)-1].Role == ai.RoleTool {
				part = ai.NewTextPart("done")
			}
			return &ai.ModelResponse{Request: req, Message: ai.NewModelMessage(part), FinishReason: ai.FinishReasonStop}, nil
		})
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := runtime.DefineAgent("agent", sessionrunner.Scope("s", lastOnly, func(ctx context.Context, in *input, tc turn) (*result, error) {
			opts := []ai.GenerateOption{ai.WithModel(model), ai.WithTools(pay), ai.WithMessages(tc.Session.Messages()...)}
			if in.Resume != nil {
				opts = append(opts, ai.WithToolRestarts(in.Resume.Restart...))
			}
			resp, err := genkit.Generate(ctx, g, opts...)
			return sessionrunner.ResultOf(resp), err
		}), st).Chat()
		interrupts := sample.Send(t, c, "pay").Interrupts()
		require.Len(t, interrupts, 1)
		_, err := c.SendInput(t.Context(), interrupts[0].Restart(nil))
		require.NoError(t, err)

		head := sample.Snapshot(t, c)
		require.Equal(t, []string{"pay", "", "", "done"}, sample.Texts(head.Messages))
		assert.False(t, head.Messages[1].Content[0].IsInterrupt())
		assert.Equal(t, "paid", head.Messages[2].Content[0].ToolResponse.Output)
	})
}

func TestScopeRefusesNil(t *testing.T) {
	assert.PanicsWithValue(t, `turnloop: the scope "s" has a nil handler or option`, func() { sessionrunner.Scope("s", nil, nil) })
}
