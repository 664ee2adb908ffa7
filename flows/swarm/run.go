package swarm

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Result is how a run ended.
type Result struct {
	// Answer is the text of the answer messages, joined by newlines.
	Answer string `json:"answer"`
	// FinishReason is stop, length if the step limit left a node with mail to
	// read, or failed beside an error.
	FinishReason sessionrunner.FinishReason `json:"finishReason"`
	Steps        int                        `json:"steps"`
	// Messages are all that were sent, by step and then by sender.
	Messages []Message `json:"messages"`
	State    State     `json:"state"`
}

// Run runs the swarm alone, until no node is active or the step limit is reached.
// Beside an error, the result has the steps before the one that failed.
func (s *Swarm) Run(ctx context.Context, objective string) (*Result, error) {
	return s.run(ctx, objective, alone{})
}

// host is where a run takes place: alone, or in a turn.
type host interface {
	// begin starts a step, and returns its time. The clock may be nil.
	begin(ctx context.Context, step int, active []Node, clock func() time.Time) (time.Time, error)
	// call returns a node's encoded update, from think or from an earlier attempt.
	call(ctx context.Context, view View, think thinker) (string, error)
	// report is told each step's messages, once they are merged.
	report(ctx context.Context, messages []Message) error
}

type thinker func(context.Context, View) (string, error)

type alone struct{}

func (alone) begin(_ context.Context, _ int, _ []Node, clock func() time.Time) (time.Time, error) {
	if clock == nil {
		clock = time.Now
	}
	return clock(), nil
}

func (alone) call(ctx context.Context, view View, think thinker) (string, error) {
	return think(ctx, view)
}

func (alone) report(context.Context, []Message) error { return nil }

// run is one run's progress. It changes only between steps.
type run struct {
	*Swarm
	host      host
	objective string
	result    Result
	halted    map[string]bool
	mail      map[string][]Message
	past      map[string][]Message
}

func (s *Swarm) run(ctx context.Context, objective string, h host) (*Result, error) {
	r := &run{
		Swarm: s, host: h, objective: objective,
		result: Result{FinishReason: sessionrunner.FinishReasonStop, State: s.initial.clone()},
		halted: map[string]bool{}, past: map[string][]Message{},
	}
	var err error
	for active := s.nodes; len(active) > 0; active = r.active() {
		if r.result.Steps == s.maxSteps {
			r.result.FinishReason = sessionrunner.FinishReasonLength
			break
		}
		if err = r.step(ctx, active); err != nil {
			r.result.FinishReason = sessionrunner.FinishReasonFailed
			break
		}
	}
	var answers []string
	for _, m := range r.result.Messages {
		if m.Kind == Answer {
			answers = append(answers, m.Text)
		}
	}
	r.result.Answer = strings.Join(answers, "\n")
	return &r.result, err
}

func (r *run) active() []Node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n Node) bool { return r.halted[n.ID] || len(r.mail[n.ID]) == 0 })
}

// step lets every node finish even if one fails. Stopping the others would make
// the error depend on which failed first.
func (r *run) step(ctx context.Context, active []Node) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	now, err := r.host.begin(ctx, r.result.Steps, active, r.clock)
	if err != nil {
		return err
	}
	updates, errs := make([]Update, len(active)), make([]error, len(active))
	var wg sync.WaitGroup
	for i, node := range active {
		wg.Go(func() { updates[i], errs[i] = r.call(ctx, node, now) })
	}
	wg.Wait()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return r.host.report(ctx, r.merge(active, updates))
}

func (r *run) call(ctx context.Context, node Node, now time.Time) (update Update, err error) {
	view := View{
		Node: node.ID, Objective: r.objective, Step: r.result.Steps, Now: now.UTC(),
		State: r.result.State.clone(), Mail: slices.Clone(r.mail[node.ID]), Past: slices.Clone(r.past[node.ID]),
	}
	encoded, err := r.host.call(ctx, view, func(ctx context.Context, view View) (string, error) {
		return r.think(ctx, node, view)
	})
	if err == nil {
		err = decode([]byte(encoded), &update)
	}
	if err != nil {
		return Update{}, &NodeError{Node: node.ID, Step: view.Step, Err: err}
	}
	return update, nil
}

// merge ends a step, and returns its messages.
func (r *run) merge(active []Node, updates []Update) (sent []Message) {
	for i, node := range active {
		update := updates[i]
		r.result.State.merge(update.Writes, r.reducers)
		r.halted[node.ID] = update.Halt
		r.past[node.ID] = slices.Concat(r.past[node.ID], r.mail[node.ID], update.Messages)
		sent = append(sent, update.Messages...)
	}
	r.mail = map[string][]Message{}
	for _, m := range sent {
		for _, node := range r.nodes {
			if r.edges[Edge{m.From, node.ID}] && (m.To == "" || m.To == node.ID) {
				r.mail[node.ID] = append(r.mail[node.ID], m)
			}
		}
	}
	r.result.Messages = append(r.result.Messages, sent...)
	r.result.Steps++
	return sent
}
