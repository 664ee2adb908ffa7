package swarm

import (
	"cmp"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/firebase/genkit/go/core/status"
)

const (
	defaultMaxSteps = 10
	defaultTimeout  = 120 * time.Second
)

// Config describes a swarm. Only Nodes is required.
type Config struct {
	Nodes []Node
	// Edges may form cycles, and a node may be its own successor.
	Edges []Edge
	// State is what each run starts with.
	State map[string]any
	// Reducers says how writes merge, by key. The default is [LastValue].
	Reducers map[string]Reducer
	// MaxSteps limits a run. The default is 10.
	MaxSteps int
	// Timeout is for nodes that have none of their own. The default is 120 seconds.
	Timeout time.Duration
	// Clock is read once a step, for [View.Now]; timeouts do not use it. The
	// default is the agent's clock in a handler, and otherwise time.Now.
	Clock func() time.Time
}

// Edge makes To a successor of From.
type Edge struct{ From, To string }

// Swarm is a checked graph. It keeps nothing between runs, and is safe for
// concurrent use if its nodes and its clock are.
type Swarm struct {
	nodes    []Node // Sorted by ID.
	edges    map[Edge]bool
	initial  State
	reducers map[string]Reducer
	maxSteps int
	clock    func() time.Time
}

// New builds a swarm from a copy of cfg. Whatever is wrong with cfg, such as a
// duplicate node or an edge to an unknown one, is an INVALID_ARGUMENT error.
func New(cfg Config) (*Swarm, error) {
	switch {
	case len(cfg.Nodes) == 0:
		return nil, invalid("there are no nodes")
	case cfg.MaxSteps < 0:
		return nil, invalid("the step limit, %d, is negative", cfg.MaxSteps)
	case cfg.Timeout < 0:
		return nil, invalid("the timeout, %v, is negative", cfg.Timeout)
	}
	s := &Swarm{
		edges:    map[Edge]bool{},
		reducers: maps.Clone(cfg.Reducers),
		maxSteps: cmp.Or(cfg.MaxSteps, defaultMaxSteps),
		clock:    cfg.Clock,
	}
	if err := s.setGraph(cfg); err != nil {
		return nil, err
	}
	if err := s.setState(cfg.State); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Swarm) setGraph(cfg Config) error {
	known := map[string]bool{}
	for i, node := range cfg.Nodes {
		switch {
		case node.ID == "" || !utf8.ValidString(node.ID):
			return invalid("the ID of Nodes[%d] is empty or not UTF-8", i)
		case known[node.ID]:
			return invalid("two nodes have the ID %q", node.ID)
		case node.Think == nil:
			return invalid("node %q has no Think function", node.ID)
		case node.Timeout < 0:
			return invalid("the timeout of node %q, %v, is negative", node.ID, node.Timeout)
		}
		known[node.ID] = true
		node.Timeout = cmp.Or(node.Timeout, cfg.Timeout, defaultTimeout)
		s.nodes = append(s.nodes, node)
	}
	slices.SortFunc(s.nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	for _, edge := range cfg.Edges {
		for _, id := range []string{edge.From, edge.To} {
			if !known[id] {
				return invalid("the edge from %q to %q names the unknown node %q", edge.From, edge.To, id)
			}
		}
		s.edges[edge] = true
	}
	return nil
}

func (s *Swarm) setState(values map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(s.reducers)) {
		if r := s.reducers[key]; r < LastValue || r > DeepMerge {
			return invalid("the key %q has the unknown reducer %d", key, r)
		}
	}
	writes, err := checkWrites(values, s.reducers)
	if err != nil {
		return invalid("the initial state: %w", err)
	}
	s.initial = State{}
	s.initial.merge(writes, s.reducers)
	return nil
}

func invalid(format string, args ...any) error {
	return status.PublicErrorf(status.ErrInvalidArgument, "swarm: "+format, args...)
}
