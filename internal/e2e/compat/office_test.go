package compat_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/flows/memory"
	"github.com/turnloop-go/turnloop/flows/router"
	"github.com/turnloop-go/turnloop/flows/swarm"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// office is the agent of the second release's fixtures. A session's ID chooses its handler.
// Its names, and what it makes of the words in those fixtures, must stay as they are.
type office struct {
	*runtime.Agent[ledger]
	g *genkit.Genkit
	// stall is called where a worker can die, with the key of the call that would be cut off.
	stall func(sessionID, key string)

	mu   sync.Mutex
	done map[string][]string // By session ID.
}

var visited = sessionrunner.NewSlot[[]string]("visited").PerOwner()

func (a *agents) office(stall func(sessionID, key string), opts ...runtime.Option) *office {
	o := &office{g: genkit.Init(a.t.Context()), stall: stall, done: map[string][]string{}}
	supports := &ai.ModelSupports{Multiturn: true, Tools: true, Media: true}
	model := ai.WithModel(genkit.DefineModelAction(o.g, "test/office", &ai.ModelOptions{Supports: supports}, o.model))
	pay := genkit.DefineTool(o.g, "pay", "Needs approval.", o.pay)
	tools := ai.WithTools(pay,
		genkit.DefineTool(o.g, "scribble", "Writes to the session.", o.scribble),
		genkit.DefineTool(o.g, "stall", "Is cut off.", func(ctx *ai.ToolContext, _ errand) (string, error) {
			return o.stalled(ctx, flows.ToolKey(ctx)), nil
		}),
		flows.AgentTool(o.g, "scout", "A sub-agent.", flows.Model(o.g, model, ai.WithTools(pay))),
	)
	loop := flows.Model(o.g, model, tools)
	hive, err := swarm.New(swarm.Config{
		Nodes: []swarm.Node{{ID: "early", Think: o.think}, {ID: "late", Think: swarm.OnMail(o.think)}},
		Edges: []swarm.Edge{{From: "early", To: "late"}},
	})
	require.NoError(a.t, err)
	desk, err := router.New(router.Config{
		Members:    []router.Member{{Name: "Mute", Handler: mute}, {Name: "Diary", Handler: summarized()}},
		Classifier: func(_ context.Context, req router.Request) (string, error) { return req.Message.Text(), nil },
	})
	require.NoError(a.t, err)
	handlers := map[string]sessionrunner.TurnHandler{
		"stepped": memory.SteppedWindow(loop, memory.Messages(6), memory.Messages(2)),
		"page":    flows.ClientTools(o.g, loop),
		"asked":   o.ask,
		"overdue": o.ask,
		"dropped": o.ask,
		"lapsed":  hurry,
		"ignored": desk,
		"browsed": patch,
		"swarm":   hive.Handler(),
		"retried": failing,
		"patched": patch,
		"visitor": visit,
		"generated": flows.Durable(func(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			resp, err := flows.Generate(ctx, o.g, model, tools, ai.WithMessages(turn.Session.LastMessage()))
			if err != nil {
				return nil, err
			}
			return say(turn.Session, "%s", resp.Text())
		}),
	}
	o.Agent = a.define("office", func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		if h := handlers[turn.Session.ID()]; h != nil {
			return h(ctx, in, turn)
		}
		return flows.Durable(loop)(ctx, in, turn)
	}, append(opts, runtime.WithOwner(owned))...)
	return o
}

func (o *office) do(ctx context.Context, work string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	id := sessionrunner.SessionFrom(ctx).ID()
	o.done[id] = append(o.done[id], work)
}

// did returns the model calls, tool calls and steps that this instance has run in a session.
func (o *office) did(sessionID string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.done[sessionID])
}

// useChat makes a request of the AI SDK's, and returns the response's body.
func (o *office) useChat(t *testing.T, method, path, body string) string {
	req := httptest.NewRequestWithContext(t.Context(), method, "/agents/office/ai-sdk"+path, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	resp := httptest.NewRecorder()
	o.Handler(runtime.WithAISDK()).ServeHTTP(resp, req)
	require.Equal(t, http.StatusOK, resp.Code, resp.Body.String())
	return resp.Body.String()
}

// upload is a message of useChat's with metadata and a named file.
const upload = `{"id":"upload","role":"user","metadata":{"tab":"ü"},"parts":[{"type":"text","text":"tea"},
	{"type":"file","mediaType":"image/png","filename":"receipt ü.png","url":"data:image/png;base64,AAEC"}]}`

func (o *office) stalled(ctx context.Context, key string) string {
	o.do(ctx, "stall "+key)
	if o.stall != nil {
		o.stall(sessionrunner.SessionFrom(ctx).ID(), key)
	}
	return "woke"
}

type errand struct {
	Task string `json:"task"`
}

// model calls a tool for each word TOOL:TASK of the last message, and then lists the user's texts
// and the tools' outputs that it sees. It refuses old pictures, and a fourth message that says "long".
func (o *office) model(ctx context.Context, req *ai.ModelRequest, _ any, _ ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	o.do(ctx, "model")
	var seen, words []string
	for _, m := range req.Messages {
		switch {
		case len(req.Messages) > 1 && slices.ContainsFunc(m.Content, (*ai.Part).IsMedia):
			return nil, status.Errorf(status.ErrInvalidArgument, "invalid image")
		case m.Role == ai.RoleUser:
			said, _, noted := strings.Cut(m.Text(), "[") // A note's wording is not stored.
			if noted {
				said += "NOTE"
			}
			seen, words = append(seen, said), strings.Fields(said)
		case m.Role == ai.RoleTool:
			seen, words = append(seen, fmt.Sprint(m.Content[0].ToolResponse.Output)), words[1:]
		}
	}
	text := strings.Join(seen, ", ")
	if strings.Count(text, "long") > 3 {
		return nil, status.Errorf(status.ErrInvalidArgument, "the prompt is too long for the context window")
	}
	part := ai.NewTextPart("[" + text + "]")
	if name, task, calls := strings.Cut(append(words, "")[0], ":"); calls {
		part = ai.NewToolRequestPart(&ai.ToolRequest{Name: name, Ref: fmt.Sprint("r", len(req.Messages)), Input: map[string]any{"task": task}})
	}
	usage := ai.GenerationUsage{InputTokens: 8, OutputTokens: 2, TotalTokens: 10, CachedContentTokens: 4}
	return &ai.ModelResponse{Request: req, Message: ai.NewModelMessage(part), FinishReason: ai.FinishReasonStop, Usage: &usage}, nil
}

func (o *office) pay(ctx *ai.ToolContext, in errand) (string, error) {
	terms := []sessionrunner.AskOption{sessionrunner.WithHold(), sessionrunner.WithSafeRepeat()}
	if in.Task == "now" {
		terms = append(terms, sessionrunner.WithDeadline(time.Second))
	}
	if err := sessionrunner.RequireApproval(ctx, nil, terms...); err != nil {
		return "", err
	}
	if in.Task == "slowly" {
		return o.stalled(ctx, flows.ToolKey(ctx)), nil
	}
	o.do(ctx, "pay")
	return "paid " + in.Task, nil
}

// scribble changes the custom state, a slot, the artifacts, the history and the posts.
func (o *office) scribble(ctx *ai.ToolContext, in errand) (string, error) {
	o.do(ctx, "scribble")
	sess, err := sessionrunner.FromContext[ledger](ctx)
	if err != nil {
		return "", err
	}
	sess.UpdateCustom(func(l ledger) ledger { return ledger{Total: big, Entries: append(l.Entries, in.Task)} })
	sess.AddArtifacts(&sessionrunner.Artifact{Name: "note.md", Parts: []*ai.Part{ai.NewTextPart(in.Task)}, Metadata: map[string]any{"serial": big}})
	sess.AddMessages(ai.NewModelTextMessage("an aside"))
	_, err = sess.Post(ctx, saying("remember "+in.Task))
	return "scribbled", errors.Join(err, count(sess.Session, big))
}

// think is both nodes of the swarm. The late one is cut off in the second step.
func (o *office) think(ctx context.Context, view swarm.View) (swarm.Update, error) {
	if view.Node == "early" {
		o.do(ctx, "think")
		return swarm.Update{Messages: []swarm.Message{{Kind: swarm.Thought, Text: "a hunch"}}, Writes: map[string]any{"serial": big}, Halt: true}, nil
	}
	o.stalled(ctx, view.Key)
	var serial int64
	err := view.State.Get("serial", &serial)
	text := fmt.Sprint(view.Mail[0].Text, " of ", serial, " at ", view.Now.Format(time.TimeOnly))
	return swarm.Update{Messages: []swarm.Message{{Kind: swarm.Answer, Text: text}}}, err
}

// ask takes a step and asks two questions. A post it only acknowledges.
func (o *office) ask(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	if post := turn.Session.Posted(); post != nil && post.Source != sessionrunner.PostFromDeadline {
		return say(turn.Session, "%s posted %s", post.Source, in.Message.Text())
	}
	plan, err := sessionrunner.Step(ctx, "plan", func(ctx context.Context, _ string) (int64, error) { o.do(ctx, "plan"); return big, nil })
	if err != nil {
		return nil, err
	}
	var opts []sessionrunner.AskOption
	if turn.Session.ID() == "overdue" {
		opts = append(opts, sessionrunner.WithDeadline(time.Hour))
	}
	where, err := sessionrunner.Ask[string](ctx, "where", plan, opts...)
	if errors.Is(err, sessionrunner.ErrExpired) {
		return say(turn.Session, "too late for %d", plan)
	} else if err != nil {
		return nil, err
	}
	when, err := sessionrunner.Ask[string](ctx, "when", plan)
	if err != nil {
		return nil, err
	}
	return say(turn.Session, "%s %d: %s, %s", in.Message.Text(), plan, where, when)
}

// hurry asks a second question once the first has expired, so the expiry is among its saved results.
func hurry(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	_, err := sessionrunner.Ask[string](ctx, "now", "Today?", sessionrunner.WithDeadline(time.Second))
	if !errors.Is(err, sessionrunner.ErrExpired) {
		return nil, err
	}
	when, err := sessionrunner.Ask[string](ctx, "later", "When?")
	if err != nil {
		return nil, err
	}
	return say(turn.Session, "too late, so %s", when)
}

func mute(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	return &sessionrunner.TurnResult{}, nil
}

// failing keeps a message and fails. The next try of a post then comes without one.
func failing(_ context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	if in.Message != nil {
		return &sessionrunner.TurnResult{}, status.PublicErrorf(status.ErrUnavailable, "not now")
	}
	return say(turn.Session, "at last")
}

// patch changes a custom state twice, which is so large that a stream holds it as a difference.
func patch(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	sess, err := sessionrunner.FromContext[ledger](ctx)
	if err != nil {
		return nil, err
	}
	for _, word := range strings.Fields(in.Message.Text()) {
		sess.UpdateCustom(func(l ledger) ledger { return ledger{Terms: filler("clause", 230), Entries: append(l.Entries, word)} })
	}
	return say(turn.Session, "patched")
}

func visit(_ context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	var all []string
	err := visited.Update(turn.Session, func(places []string) []string {
		all = slices.Concat(places, []string{in.Message.Text()})
		return all
	})
	if err != nil {
		return nil, err
	}
	return say(turn.Session, "%v", all)
}

func saying(text string) *sessionrunner.AgentInput {
	return &sessionrunner.AgentInput{Message: ai.NewUserTextMessage(text)}
}
