package engine

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/store"
)

var stepSpace = uuid.MustParse("c1d3a6a4-52b7-4c58-8f0d-6e2a9b7c4f13")

// Step implements draft.Host.
func (inv *invocation) Step(ctx context.Context, name string, fn func(key string) ([]byte, error)) ([]byte, error) {
	inv.mu.Lock()
	t, l := inv.turn, inv.lease
	// The scope is the same each time that this turn runs. Only a turn that can
	// run again saves its steps.
	var scope string
	durable := inv.call != nil || inv.run != nil && inv.run.Recoverable
	switch {
	case t == nil:
	case inv.call != nil:
		scope = inv.call.id + inv.call.print
	case t.SnapshotID != "":
		scope = t.SnapshotID
	default:
		scope = uuid.NewString()
	}
	inv.mu.Unlock()
	if t == nil {
		return nil, fault.New(fault.ErrLateWrite, "the step %q was started outside a turn", name)
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}

	n := t.beginStep(name)
	key := uuid.NewSHA1(stepSpace, fmt.Appendf(nil, "%q %q %s %q %d", inv.key.Agent, inv.key.Owner, scope, name, n)).String()
	var result []byte
	var err error
	if durable {
		result, err = inv.durableStep(ctx, l, t, key, fn)
	} else {
		result, err = fn(key)
	}
	if err != nil {
		t.undoStep(name, n)
	}
	return result, err
}

func (inv *invocation) durableStep(ctx context.Context, l *lease, t *turn, key string, fn func(key string) ([]byte, error)) ([]byte, error) {
	e, mark := inv.engine, stepPrefix+key
	saved, err := e.readMarks(ctx, inv.key, mark)
	if err != nil {
		return nil, err
	}
	result := []byte(saved[0])
	if len(result) == 0 {
		if result, err = fn(key); err != nil {
			return nil, err
		}
		if len(result) > e.cfg.StateBytes {
			return nil, fault.New(fault.ErrTooLarge, "a step's result has %d bytes, and the limit is %d", len(result), e.cfg.StateBytes)
		}
		if err := l.commit(ctx, store.Change{Marks: []store.Mark{{Name: mark, Value: string(result), TTL: e.cfg.KeyTTL}}}); err != nil {
			return nil, err
		}
	}
	t.stepMu.Lock()
	defer t.stepMu.Unlock()
	t.stepMarks = append(t.stepMarks, mark)
	return result, nil
}

// beginStep returns how many steps of this name the turn has had.
func (t *turn) beginStep(name string) int {
	t.stepMu.Lock()
	defer t.stepMu.Unlock()
	if t.stepCount == nil {
		t.stepCount = map[string]int{}
	}
	t.stepCount[name]++
	return t.stepCount[name] - 1
}

// undoStep gives a failed step's number, and so its key, to the next try.
func (t *turn) undoStep(name string, n int) {
	t.stepMu.Lock()
	defer t.stepMu.Unlock()
	if t.stepCount[name] == n+1 {
		t.stepCount[name] = n
	}
}

// forgetSteps removes the saved results with the turn's commit.
func (t *turn) forgetSteps(change *store.Change) {
	t.stepMu.Lock()
	defer t.stepMu.Unlock()
	for _, mark := range t.stepMarks {
		change.Marks = append(change.Marks, store.Mark{Name: mark})
	}
}
