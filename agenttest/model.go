package agenttest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"
	"github.com/firebase/genkit/go/genkit"
)

// Model answers from a script. Pass it to ai.WithModel, or use its name. It is
// safe for concurrent use, but calls that race get their replies in any order:
// give each parallel caller a model of its own.
type Model struct {
	name   string
	script []Reply

	mu       sync.Mutex
	requests []*ai.ModelRequest
}

// DefineModel registers a model that gives one reply for each request, in order.
// A request past the script's end gets an error. That, or a reply that is left
// over, fails the test when it ends, even if the handler hid the error.
func DefineModel(t testing.TB, g *genkit.Genkit, name string, script ...Reply) *Model {
	t.Helper()
	m := &Model{name: name, script: slices.Clone(script)}
	supports := &ai.ModelSupports{Multiturn: true, SystemRole: true, Media: true, Tools: true, ToolChoice: true}
	genkit.DefineModelAction(g, name, &ai.ModelOptions{Supports: supports}, m.generate)
	t.Cleanup(func() {
		t.Helper()
		switch requests, n := m.Requests(), len(m.script); {
		case len(requests) > n:
			t.Errorf("agenttest: %v", m.ranOut(n, requests[n]))
		case len(requests) < n:
			t.Errorf("agenttest: the script of model %q has replies left over: %d of %d were used", name, len(requests), n)
		}
	})
	return m
}

// Name returns the name that the model is registered under.
func (m *Model) Name() string { return m.name }

// Requests returns the requests so far, oldest first, each as it was on arrival.
func (m *Model) Requests() []*ai.ModelRequest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *Model) generate(ctx context.Context, req *ai.ModelRequest, _ any, send ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	recorded, err := viaJSON(req)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	i := len(m.requests)
	m.requests = append(m.requests, recorded)
	m.mu.Unlock()
	if i >= len(m.script) {
		return nil, m.ranOut(i, recorded)
	}
	return m.script[i].play(ctx, req, send)
}

func (m *Model) ranOut(i int, req *ai.ModelRequest) error {
	last := &ai.Message{}
	if n := len(req.Messages); n > 0 {
		last = req.Messages[n-1]
	}
	return status.Errorf(status.ErrFailedPrecondition, "the script of model %q ran out at request %d, which ends with the %s message %q", m.name, i+1, last.Role, last.Text())
}
