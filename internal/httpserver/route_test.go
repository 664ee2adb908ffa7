package httpserver

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoutesGoByThePathsEnd(t *testing.T) {
	for _, c := range []struct {
		agents, path, stripped, want string
		op                           operation
	}{
		{"a", "/agents/a", "", "a", runTurn},
		{"a", "/v1/agents/a/", "", "a", runTurn},
		{"a", "/v1/agents/a/getSnapshot", "/v1", "a", getSnapshot},
		{"a", "/v1/agents/a/waitForSnapshot", "/v1/agents/", "a", waitForSnapshot},
		{"a", "/bot", "/bot", "a", runTurn},
		{"a", "/bot/abort", "/bot", "a", abort},
		{"a b", "/bots/b/abort", "/bots", "b", abort},
		{"é", "/agents/%C3%A9", "", "é", runTurn},
		{"abort", "/agents/abort", "", "abort", runTurn},
		{"abort", "/agents/abort", "/agents", "abort", runTurn},
		{"abort", "/agents/abort/abort", "", "abort", abort},
		{"abort", "/agents/abort/abort", "/agents/abort", "abort", abort},
		{"abort agents", "/agents/agents/abort", "", "agents", abort},
		{agents: "a", path: "/agents/b"},
		{agents: "a", path: "/agents/b/abort"},
		{agents: "a", path: "/myagents/a"},
		{agents: "a", path: "/agents/a/other"},
		{agents: "a b", path: "/abort"},
	} {
		s := &server{agents: map[string]*Agent{}}
		for name := range strings.FieldsSeq(c.agents) {
			s.agents[name] = &Agent{Name: name}
		}
		r := httptest.NewRequest(http.MethodPost, c.path, nil)
		r.URL.Path = strings.TrimPrefix(r.URL.Path, c.stripped)
		agent, op := s.route(r)
		assert.Equal(t, s.agents[c.want], agent, "%+v", c)
		assert.Equal(t, c.op, op, "%+v", c)
	}
}
