package httpserver

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// Agent is an endpoint to serve.
type Agent struct {
	Name     string
	Endpoint wire.Endpoint
	Logger   func() *slog.Logger
}

// Config applies to all of a server's agents. The runtime package documents and checks it.
type Config struct {
	Providers    []core.ContextProvider
	MaxBodyBytes int
	MaxJSONDepth int
	KeepAlive    time.Duration
	WriteTimeout time.Duration
	Resumable    bool
	StateFilters []StateFilter
	ChunkFilters []ChunkFilter
}

// StateFilter returns what a caller may see of a state, or nil for nothing.
type StateFilter = func(context.Context, *state.Wire) (*state.Wire, error)

// ChunkFilter returns what a caller may see of a chunk, or nil for nothing.
type ChunkFilter = func(context.Context, *aix.AgentStreamChunk) (*aix.AgentStreamChunk, error)

type server struct {
	Config
	agents    map[string]*Agent
	unflushed sync.Once // Guards the warning about a writer that cannot flush.
}

// New returns a handler for agents with distinct names.
func New(cfg Config, agents ...Agent) http.Handler {
	s := &server{Config: cfg, agents: make(map[string]*Agent, len(agents))}
	for _, a := range agents {
		s.agents[a.Name] = &a
	}
	return s
}

// advertise tells a client what it may rely on.
func (s *server) advertise(header http.Header, agent *Agent) {
	if agent.Endpoint.Serializes() {
		header[wire.HeaderFeatures] = []string{wire.FeatureSerial, wire.FeatureKeys}
	}
	if s.KeepAlive > 0 {
		header.Set(wire.HeaderKeepAlive, strconv.FormatInt(s.KeepAlive.Milliseconds(), 10))
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	out := &reply{sender: newSender(w, s.WriteTimeout, cancel)}
	defer out.close()

	agent, op := s.route(r)
	if agent == nil {
		out.refuse(http.StatusNotFound, fault.Of(noRoute(r.URL.Path)))
		return
	}
	s.advertise(w.Header(), agent)
	if r.Method == http.MethodOptions {
		w.Header().Set("Allow", "OPTIONS, POST")
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		out.refuse(http.StatusMethodNotAllowed, fault.Of(fault.New(status.ErrInvalidArgument, "an agent's routes take only POST")))
		return
	}
	x := &exchange{server: s, agent: agent, request: r, reply: out, filter: filter{states: s.StateFilters, chunks: s.ChunkFilters}}
	x.serve(ctx, op)
}
