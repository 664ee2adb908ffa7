package router_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/flows/router"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

var errDown = errors.New("the provider is down")

// rig has a model that calls the tool named last in the user's message, "look"
// without end, and otherwise lists the user's messages that it sees. Like a real
// provider, it rejects a tool request whose response does not follow it.
type rig struct {
	*testing.T
	g            *genkit.Genkit
	model        sessionrunner.TurnHandler
	down         atomic.Bool
	paid, looked atomic.Int32
}

func newRig(t *testing.T, opts ...ai.GenerateOption) *rig {
	t.Helper()
	r := &rig{T: t, g: genkit.Init(t.Context(), genkit.WithDefaultModel("test/model"))}
	genkit.DefineModelAction(r.g, "test/model", &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, Tools: true}}, r.generate)
	look := genkit.DefineTool(r.g, "look", "", func(*ai.ToolContext, struct{}) (int32, error) { return r.looked.Add(1), nil })
	pay := genkit.DefineTool(r.g, "pay", "", func(ctx *ai.ToolContext, _ struct{}) (int32, error) {
		if ctx.Resumed["ok"] != true {
			return 0, ai.NewToolInterruptError(map[string]any{"ask": "sure?"})
		}
		return r.paid.Add(1), nil
	})
	r.model = flows.Model(r.g, append(opts, ai.WithTools(look, pay))...)
	return r
}

func (r *rig) generate(ctx context.Context, req *ai.ModelRequest, _ any, send ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	if r.down.Swap(false) {
		return nil, errDown
	}
	var said []string
	for i, m := range req.Messages {
		asks := slices.ContainsFunc(m.Content, (*ai.Part).IsToolRequest)
		if answered := i+1 < len(req.Messages) && req.Messages[i+1].Role == ai.RoleTool; asks != answered {
			return nil, errors.New("an unpaired tool call")
		}
		if m.Role == ai.RoleUser {
			said = append(said, m.Text())
		}
	}
	part := ai.NewTextPart(strings.Join(said, ","))
	_, tool, _ := strings.Cut(said[len(said)-1], " ")
	if tool == "look" || tool == "pay" && req.Messages[len(req.Messages)-1].Role == ai.RoleUser {
		part = ai.NewToolRequestPart(&ai.ToolRequest{Name: tool, Input: map[string]any{}})
	}
	resp := &ai.ModelResponse{Message: ai.NewModelMessage(part), FinishReason: ai.FinishReasonStop}
	if send != nil && tool == "look" { // Only this request is streamed.
		return resp, send(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{part}})
	}
	return resp, nil
}

// byLetter picks the member named by the nth letter of the message.
func byLetter(n int) router.Classifier {
	return func(_ context.Context, req router.Request) (string, error) { return req.Message.Text()[n : n+1], nil }
}

func (r *rig) router(classify router.Classifier, members ...router.Member) sessionrunner.TurnHandler {
	r.Helper()
	for i := range members {
		if members[i].Handler == nil {
			members[i].Handler = r.model
		}
	}
	h, err := router.New(router.Config{Classifier: classify, Members: members})
	require.NoError(r, err)
	return h
}

func (r *rig) agent(h sessionrunner.TurnHandler, opts ...runtime.Option) *runtime.Agent[any] {
	agent := runtime.DefineAgent("agent", h, memstore.New(), opts...)
	r.Cleanup(func() { assert.NoError(r, agent.Shutdown(context.Background())) })
	return agent
}

func (r *rig) chat(members ...router.Member) *chat.Chat[any] {
	return r.agent(r.router(byLetter(0), members...)).Chat()
}

func (r *rig) send(c *chat.Chat[any], text string) *chat.Response[any] {
	r.Helper()
	reply, err := c.Send(r.Context(), text)
	require.NoError(r, err)
	return reply
}

// say returns the reply as "author: text".
func (r *rig) say(c *chat.Chat[any], text string) string {
	r.Helper()
	return signed(r.send(c, text))
}

func signed(reply *chat.Response[any]) string {
	return fmt.Sprintf("%s: %s", router.Author(reply.Message), reply.Text())
}

func (r *rig) answer(c *chat.Chat[any], paused *chat.Response[any], ok bool) *chat.Response[any] {
	r.Helper()
	require.Len(r, paused.Interrupts(), 1)
	reply, err := c.SendInput(r.Context(), paused.Interrupts()[0].Restart(map[string]any{"ok": ok}))
	require.NoError(r, err)
	return reply
}

func (r *rig) stored(c *chat.Chat[any]) (texts []string) {
	r.Helper()
	snapshot, err := c.Snapshot(r.Context())
	require.NoError(r, err)
	for _, m := range snapshot.Messages {
		texts = append(texts, m.Text())
	}
	return texts
}
