package flows_test

import (
	"context"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

func TestExtraReachesTheModelAndIsNeverStored(t *testing.T) {
	r := newRig(t)
	says := func(name, text string) ai.Tool {
		return ai.NewTool(name, name, func(*ai.ToolContext, struct{}) (string, error) { return text, nil })
	}
	outer := flows.Extra{Instructions: "one", Messages: []*ai.Message{ai.NewUserTextMessage("note")}, Tools: []ai.ToolRef{says("x", "outer"), r.look}}
	inner := flows.Extra{Instructions: "two", Messages: []*ai.Message{ai.NewSystemTextMessage("three")}, Tools: []ai.ToolRef{says("x", "inner"), r.pay}}
	for _, h := range []sessionrunner.TurnHandler{
		flows.Model(r.g, ai.WithSystem("own"), ai.WithTools(r.look)),
		flows.Prompt(r.g, genkit.DefinePrompt(r.g, "p", ai.WithSystem("own"), ai.WithTools(r.look)), nil),
	} {
		c := r.chat(with(outer, sessionrunner.Scope("inner", nil, with(inner, h))))
		r.input(c, r.pause(c, "call x look pay")[0].Restart(nil))
		round := []string{"user: call x look pay", "model: x() look() pay()", "tool: x=inner look=seen pay=paid"}
		assert.Equal(t, append([]string{"system: own one\n\ntwo three", "user: note"}, round...), r.seen())
		assert.Equal(t, append(round, "model: re x=inner look=seen pay=paid"), r.stored(c))
	}
}

func TestToolsAndSubAgentsDoNotInheritExtra(t *testing.T) {
	r := newRig(t)
	var inherited []string
	sub := r.agent(func(ctx context.Context, _ *sessionrunner.AgentInput, _ sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		inherited = append(inherited, flows.ExtraFrom(ctx).Instructions)
		return nil, nil
	}, nil)
	peek := r.tool("peek", func(ctx *ai.ToolContext) (string, error) {
		inherited = append(inherited, flows.ExtraFrom(ctx).Instructions)
		return "", nil
	})
	byHand := func(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		assert.Equal(t, "secret", flows.ExtraFrom(ctx).Instructions)
		if _, err := sub.Chat().Send(ctx, "hi"); err != nil {
			return nil, err
		}
		_, err := genkit.Generate(ctx, r.g, ai.WithMessages(turn.Session.Messages()...), ai.WithTools(peek))
		return nil, err
	}
	for _, h := range []sessionrunner.TurnHandler{byHand, r.model(ai.WithTools(peek))} {
		r.send(r.chat(with(flows.Extra{Instructions: "secret"}, h)), "call peek")
	}
	assert.Equal(t, []string{"", "", ""}, inherited)
}

func TestExtraIsCopied(t *testing.T) {
	note := ai.NewUserTextMessage("note")
	ctx := flows.WithExtra(t.Context(), flows.Extra{Messages: []*ai.Message{note, nil}})
	note.Content[0].Text = "changed"
	flows.ExtraFrom(ctx).Messages[0].Content[0].Text = "changed"
	assert.Equal(t, []string{"user: note"}, lines(flows.ExtraFrom(ctx).Messages))
}
