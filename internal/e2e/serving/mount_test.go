package serving_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestMountServesAgentsOfDifferentStates(t *testing.T) {
	h := runtime.Mount([]runtime.Servable{defineVault("abort", nil), define(t, echo, memstore.New())})
	mux := http.NewServeMux()
	mux.Handle("/agents/a/kept/", h)
	mux.Handle("/agents/a/stripped/", http.StripPrefix("/agents/a/stripped/agents", h))
	s := serve(t, mux)
	for _, prefix := range []string{"/kept/agents", "/stripped/agents"} {
		assert.Equal(t, "hi", s.post(prefix+"/a", turn("s", "hi")).output().Message.Text())
		assert.Equal(t, "s", s.post(prefix+"/a/getSnapshot", about("sessionId", "s")).snapshot().SessionID)
		held := s.post(prefix+"/abort", turn("", "hi"))
		assert.Empty(t, held.header.Get(wire.HeaderFeatures))
		assert.NotNil(t, held.output().State)
		assert.Equal(t, "NO_STORE", s.post(prefix+"/abort/abort", about("sessionId", "s")).header.Get(wire.HeaderReason))
		assert.Equal(t, http.StatusNotFound, s.post(prefix+"/other", turn("", "hi")).code)
	}

	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/agents/a", nil))
	assert.Equal(t, http.StatusMethodNotAllowed, w.Code)
	assert.Equal(t, http.MethodPost, w.Header().Get("Allow"))
}

func TestBadHandlersPanic(t *testing.T) {
	agent := defineVault("a", nil)
	for _, opt := range []runtime.HandlerOption{
		nil, runtime.WithContextProviders(nil), runtime.WithMaxBodyBytes(0), runtime.WithMaxJSONDepth(0),
		runtime.WithKeepAlive(-1), runtime.WithWriteTimeout(0), runtime.WithChunkFilter(nil), runtime.WithStateFilter[vault](nil),
		runtime.WithStateFilter(func(_ context.Context, s *runtime.State[int]) (*runtime.State[int], error) { return s, nil }),
	} {
		assert.Panics(t, func() { agent.Handler(opt) })
	}
	for want, agents := range map[string][]runtime.Servable{
		"there is no agent to serve": nil,
		"an agent is nil":            {(*runtime.Agent[any])(nil)},
		`two agents are named "a"`:   {agent, agent},
	} {
		assert.PanicsWithError(t, "turnloop: making an HTTP handler: "+want, func() { runtime.Mount(agents) })
	}
}

func TestARoutingMistakeIsExplained(t *testing.T) {
	agent := runtime.DefineAgent("support", func(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		return nil, nil
	}, memstore.New())
	mux := http.NewServeMux()
	mux.Handle("/agents/", agent.Handler())
	mux.Handle("/narrow/agents/support", agent.Handler())
	server := httptest.NewServer(mux)
	defer server.Close()

	for url, want := range map[string]string{
		server.URL + "/agents/billing":        `no agent named "billing"`,
		server.URL + "/narrow/agents/support": "the paths below the agent's",
		server.Listener.Addr().String():       "does not start with http://",
	} {
		_, err := chat.Remote[any](url, chat.WithSessionID("s")).Snapshot(t.Context())
		assert.ErrorContains(t, err, want)
	}
}
