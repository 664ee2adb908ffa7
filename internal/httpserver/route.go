package httpserver

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
)

// operation is what a route does.
type operation int

const (
	runTurn operation = iota
	getSnapshot
	waitForSnapshot
	abort
)

// companions are the routes below an agent's own.
var companions = map[string]operation{"getSnapshot": getSnapshot, "waitForSnapshot": waitForSnapshot, "abort": abort}

// route returns a nil agent if the path names none.
func (s *server) route(r *http.Request) (*Agent, operation) {
	if agent, op := s.matchEnd(r.URL.Path); agent != nil {
		return agent, op
	}
	// A router may have stripped some of /agents/{name}, or a prefix that stands in for it.
	rest := strings.Trim(r.URL.Path, "/")
	if original, err := url.ParseRequestURI(r.RequestURI); err == nil && strings.HasSuffix(original.Path, r.URL.Path) {
		if agent, op := s.matchEnd(original.Path); agent != nil {
			return agent, op
		}
	}
	if agent, op := s.matchEnd("/agents/" + rest); agent != nil || len(s.agents) > 1 {
		return agent, op
	}
	if op, ok := companions[rest]; ok || rest == "" {
		for _, only := range s.agents {
			return only, op
		}
	}
	return nil, 0
}

// matchEnd tries the longer form first, so that an agent may be named "abort" or "agents".
func (s *server) matchEnd(path string) (*Agent, operation) {
	path, last := cutLast(strings.TrimSuffix(path, "/"))
	path, second := cutLast(path)
	_, third := cutLast(path)
	if op, ok := companions[last]; ok && third == "agents" && s.agents[second] != nil {
		return s.agents[second], op
	}
	if second == "agents" {
		return s.agents[last], runTurn
	}
	return nil, 0
}

// noRoute says what is wrong with a path that names no agent.
func noRoute(path string) error {
	rest, name := cutLast(strings.TrimSuffix(path, "/"))
	if _, ok := companions[name]; ok {
		rest, name = cutLast(rest)
	}
	if _, parent := cutLast(rest); parent == "agents" {
		return fault.New(status.ErrNotFound, "no agent named %.130q is served here", name)
	}
	return fault.New(status.ErrNotFound, "no agent is served at this path: it must end in /agents/{name}, or in /getSnapshot, /waitForSnapshot or /abort below that")
}

func cutLast(path string) (rest, segment string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// wantsStream reports that the request asks for server-sent events.
func wantsStream(r *http.Request) bool {
	if stream, _ := strconv.ParseBool(r.URL.Query().Get("stream")); stream {
		return true
	}
	for _, list := range r.Header.Values("Accept") {
		for entry := range strings.SplitSeq(strings.ToLower(list), ",") {
			if kind, params, _ := strings.Cut(entry, ";"); strings.TrimSpace(kind) == eventStream && !declines(params) {
				return true
			}
		}
	}
	return false
}

// declines reports that the parameters of an Accept entry give it the quality zero.
func declines(params string) bool {
	for param := range strings.SplitSeq(params, ";") {
		if value, ok := strings.CutPrefix(strings.TrimSpace(param), "q="); ok {
			quality, err := strconv.ParseFloat(value, 64)
			return err == nil && quality == 0
		}
	}
	return false
}
