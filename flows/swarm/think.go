package swarm

import (
	"cmp"
	"context"
	"encoding/json"
	"runtime/debug"
	"slices"

	"github.com/firebase/genkit/go/core/logger"
	"github.com/firebase/genkit/go/core/status"
)

// think calls a node within its timeout, and returns its update as JSON. A fresh
// update and a saved one thus take the same path, and neither shares memory with
// the node.
func (s *Swarm) think(ctx context.Context, node Node, view View) (string, error) {
	late := status.PublicErrorf(status.ErrDeadlineExceeded, "node %q took longer than %v: %w", node.ID, node.Timeout, context.DeadlineExceeded)
	ctx, cancel := context.WithTimeoutCause(ctx, node.Timeout, late)
	defer cancel()

	var (
		encoded string
		err     error
		done    = make(chan struct{})
	)
	go func() { // It outlives the step only along with a node that ignores its context.
		defer close(done)
		defer func() {
			if v := recover(); v != nil {
				// The stack stays out of the error, which is to be the same in every run.
				logger.FromContext(ctx).Error("a swarm node panicked", "node", node.ID, "stack", string(debug.Stack()))
				err = status.Errorf(status.ErrInternal, "panic: %v", v)
			}
		}()
		err = status.Errorf(status.ErrInternal, "its goroutine exited") // Stands after runtime.Goexit.
		update, failure := node.Think(ctx, view)
		if failure != nil {
			err = failure
			return
		}
		encoded, err = s.encode(update, node.ID, view.Step)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	if cause := context.Cause(ctx); cause != nil {
		return "", cause
	}
	return encoded, err
}

func (s *Swarm) encode(update Update, from string, step int) (string, error) {
	update.Messages = slices.Clone(update.Messages)
	for i := range update.Messages {
		m := &update.Messages[i]
		m.Kind, m.From, m.Step = cmp.Or(m.Kind, Thought), from, step
		if !m.Kind.valid() {
			return "", status.Errorf(status.ErrInternal, "a message has the unknown kind %q", m.Kind)
		}
		if m.To != "" && !s.edges[Edge{from, m.To}] {
			return "", status.Errorf(status.ErrInternal, "a message is for %q, which is not a successor of %q", m.To, from)
		}
	}
	var err error
	if update.Writes, err = checkWrites(update.Writes, s.reducers); err != nil {
		return "", status.Errorf(status.ErrInternal, "%w", err)
	}
	data, err := json.Marshal(update)
	return string(data), err
}
