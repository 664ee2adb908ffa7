package genkittools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

type tally struct {
	Turns int `json:"turns"`
}

// defineAgents defines "stored" and "stateless", which differ only in who holds
// the state. Each turn counts itself, writes an artifact and calls echo, except
// that "fail" fails and "wait" waits to be stopped.
func defineAgents(ctx context.Context, st store.Store) []runtime.Servable {
	g := genkit.Init(ctx)
	model := genkit.DefineModelAction(g, "test/echo", &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, Tools: true}}, echo)
	pay := genkit.DefineTool(g, "pay", "Pays once approved.", func(ctx *ai.ToolContext, in map[string]any) (string, error) {
		if !ctx.IsResumed() {
			return "", ctx.Interrupt(&ai.InterruptOptions{})
		}
		return fmt.Sprint("paid ", in["amount"]), nil
	})
	answer := flows.Model(g, ai.WithModel(model), ai.WithTools(pay))

	fn := func(ctx context.Context, sess *sessionrunner.SessionRunner[tally]) (*sessionrunner.AgentResult, error) {
		err := sess.Run(ctx, func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			sess.UpdateCustom(func(s tally) tally { return tally{s.Turns + 1} })
			sess.AddArtifacts(&sessionrunner.Artifact{Name: "log", Parts: []*ai.Part{ai.NewTextPart(fmt.Sprint("turn ", sess.Custom().Turns))}})
			switch in.Message.Text() {
			case "fail":
				return nil, errors.New("the database is down")
			case "wait":
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return answer(ctx, in, turn)
		})
		return sess.Result(), err
	}
	stored := runtime.DefineCustomAgent("stored", fn, st, runtime.WithGenkit(g), runtime.WithDescription("Echoes."))
	flows.DefineFlow(g, "ask", stored)
	return []runtime.Servable{stored, runtime.DefineCustomAgent("stateless", fn, nil, runtime.WithGenkit(g))}
}

// echo streams the user's text or a tool's output back word by word. On "pay" it calls that tool.
func echo(ctx context.Context, req *ai.ModelRequest, _ any, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	resp := &ai.ModelResponse{Request: req, FinishReason: ai.FinishReasonStop}
	last := req.Messages[len(req.Messages)-1]
	text := last.Text()
	if last.Role == ai.RoleTool {
		text = fmt.Sprint(last.Content[0].ToolResponse.Output)
	}
	if text == "pay" {
		resp.Message = ai.NewModelMessage(ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Input: map[string]any{"amount": 5}}))
		return resp, nil
	}
	if stream != nil {
		for word := range strings.SplitAfterSeq(text, " ") {
			if err := stream(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{ai.NewTextPart(word)}}); err != nil {
				return nil, err
			}
		}
	}
	resp.Message = ai.NewModelTextMessage(text)
	return resp, nil
}
