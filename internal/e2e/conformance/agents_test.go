package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

type (
	object = map[string]any
	runner = sessionrunner.SessionRunner[object]
)

// app is a Genkit instance with the agents that the cases name.
type app struct {
	t     *testing.T
	ctx   context.Context
	g     *genkit.Genkit
	only  []string
	model scriptedModel
}

func onEachBackend(t *testing.T, test func(t *testing.T, a *app)) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) { test(t, newApp(t, open())) })
}

// newApp defines all the agents, or only those named: inferring their schemas is slow.
func newApp(t *testing.T, st store.Store, only ...string) *app {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	a := &app{t: t, ctx: ctx, g: genkit.Init(ctx), only: only}
	a.defineModelAgents(st)

	a.defineCustom("customAgentBlocking", st, func(ctx context.Context, _ *runner) error {
		<-ctx.Done()
		return ctx.Err()
	})
	a.defineCustom("customAgentFailing", st, func(context.Context, *runner) error { return errors.New("intentional failure") })
	a.defineCustom("customAgentWithArtifacts", nil, func(_ context.Context, sess *runner) error {
		sess.AddArtifacts(artifact("doc1", "v1"), artifact("doc1", "v2"), artifact("doc2", "other"))
		return nil
	})
	a.defineCustom("customAgentWithArtifactsStore", st, func(_ context.Context, sess *runner) error {
		n := len(sess.Artifacts()) + 1
		sess.AddArtifacts(artifact(fmt.Sprint("doc", n), fmt.Sprint("content", n)))
		return nil
	})
	a.defineCustom("customAgentWithCustomState", nil, count)
	a.defineCustom("customAgentWithCustomStateStore", st, count)
	a.defineCustom("customAgentWithMultiCustomState", nil, func(_ context.Context, sess *runner) error {
		sess.UpdateCustom(func(object) object { return object{"counter": 1, "status": "working"} })
		sess.UpdateCustom(func(s object) object { s["counter"] = 2; return s })
		sess.UpdateCustom(func(s object) object { s["status"] = "done"; return s })
		return nil
	})
	return a
}

func (a *app) defineModelAgents(st store.Store) {
	model := genkit.DefineModelAction(a.g, "test/scripted",
		&ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, Tools: true, SystemRole: true}}, a.model.generate)
	plain := genkit.DefineTool(a.g, "testTool", "Answers at once.", func(*ai.ToolContext, object) (string, error) {
		return "tool called", nil
	})
	interrupt := genkit.DefineTool(a.g, "interruptTool", "Always pauses.", func(ctx *ai.ToolContext, _ object) (object, error) {
		return nil, ctx.Interrupt(&ai.InterruptOptions{})
	})
	restart := genkit.DefineTool(a.g, "restartTool", "Pauses until it is resumed.", func(ctx *ai.ToolContext, in object) (object, error) {
		if ctx.Resumed == nil {
			return nil, ctx.Interrupt(&ai.InterruptOptions{Metadata: object{"requiresConfirmation": true}})
		}
		return object{"result": fmt.Sprint("confirmed: ", in["action"])}, nil
	})
	define := func(name string, st store.Store, tools ...ai.ToolRef) {
		a.define(name, st, sessionrunner.Loop[object](flows.Model(a.g, ai.WithModel(model), ai.WithTools(tools...))))
	}
	define("promptAgent", nil)
	define("promptAgentWithStore", st)
	define("promptAgentWithTools", nil, plain)
	define("promptAgentWithInterrupt", st, interrupt)
	define("promptAgentWithRestartTool", st, restart)
}

func (a *app) defineCustom(name string, st store.Store, work func(context.Context, *runner) error) {
	a.define(name, st, func(ctx context.Context, sess *runner) (*sessionrunner.AgentResult, error) {
		err := sess.Run(ctx, func(ctx context.Context, _ *sessionrunner.AgentInput, _ sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			if err := work(ctx, sess); err != nil {
				return nil, err
			}
			sess.AddMessages(ai.NewModelTextMessage("done"))
			return nil, nil
		})
		return sess.Result(), err
	})
}

func (a *app) define(name string, st store.Store, fn sessionrunner.AgentFunc[object]) {
	if a.only != nil && !slices.Contains(a.only, name) {
		return
	}
	agent := runtime.DefineCustomAgent(name, fn, st, runtime.WithGenkit(a.g))
	a.t.Cleanup(func() {
		// The context has ended by now, so this stops any run that a case left pending.
		if err := agent.Shutdown(a.ctx); err != nil {
			assert.ErrorIs(a.t, err, context.Canceled)
		}
	})
}

func count(_ context.Context, sess *runner) error {
	sess.UpdateCustom(func(s object) object {
		n, _ := s["counter"].(float64)
		return object{"counter": n + 1}
	})
	return nil
}

func artifact(name, text string) *sessionrunner.Artifact {
	return &sessionrunner.Artifact{Name: name, Parts: []*ai.Part{ai.NewTextPart(text)}}
}

// scriptedModel streams chunks[i] and returns responses[i] on its i-th call.
type scriptedModel struct {
	mu        sync.Mutex
	calls     int
	responses []*ai.ModelResponse
	chunks    [][]*ai.ModelResponseChunk
}

func (m *scriptedModel) script(responses []*ai.ModelResponse, chunks [][]*ai.ModelResponseChunk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls, m.responses, m.chunks = 0, responses, chunks
}

func (m *scriptedModel) generate(ctx context.Context, req *ai.ModelRequest, _ any, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := m.calls
	m.calls++
	if i >= len(m.responses) {
		return nil, fmt.Errorf("the script has no response for call %d", i+1)
	}
	if stream != nil && i < len(m.chunks) {
		for _, chunk := range m.chunks[i] {
			if err := stream(ctx, chunk); err != nil {
				return nil, err
			}
		}
	}
	m.responses[i].Request = req
	return m.responses[i], nil
}
