package manual_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"

	"github.com/turnloop-go/turnloop/agenttest"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func ann(context.Context) (string, error) { return "ann", nil }

func serveUseChat(mux *http.ServeMux, turn sessionrunner.TurnHandler, st store.Store, signedIn func(context.Context) (string, error)) *runtime.Agent[any] {
	agent := runtime.DefineAgent("support", turn, st, runtime.WithOwner(signedIn))
	mux.Handle("/agents/", agent.Handler(runtime.WithAISDK(), runtime.WithSessionRoutes(), runtime.WithCrossSiteProtection()))
	return agent
}

func serveAGUI(mux *http.ServeMux, turn sessionrunner.TurnHandler, st store.Store, signedIn func(context.Context) (string, error)) *runtime.Agent[any] {
	agent := runtime.DefineAgent("support", turn, st, runtime.WithOwner(signedIn))
	mux.Handle("/agents/", agent.Handler(runtime.WithAGUI(), runtime.WithSessionRoutes()))
	return agent
}

func TestUseChatPage(t *testing.T) {
	mux := http.NewServeMux()
	agent := serveUseChat(mux, echo, memstore.New(), ann)
	defer func() { assert.NoError(t, agent.Shutdown(t.Context())) }()

	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/agents/support/ai-sdk/new/messages", http.NoBody))
	assert.JSONEq(t, `[]`, reply.Body.String())
}

func TestAGUIPage(t *testing.T) {
	g, mux := genkit.Init(t.Context()), http.NewServeMux()
	model := agenttest.DefineModel(t, g, "test/m", agenttest.Text("Hi")).Name()
	handler := flows.ClientContext(flows.ClientTools(g, flows.Model(g, ai.WithModelName(model))))
	agent := serveAGUI(mux, handler, memstore.New(), ann)
	defer func() { assert.NoError(t, agent.Shutdown(t.Context())) }()

	reply, body := httptest.NewRecorder(), `{"threadId":"t","messages":[{"id":"1","role":"user","content":"Hello"}]}`
	mux.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/agents/support/ag-ui", strings.NewReader(body)))
	assert.Contains(t, reply.Body.String(), `"delta":"Hi"`)
}
