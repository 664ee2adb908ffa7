package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/store"
)

var stepSpace = uuid.MustParse("c1d3a6a4-52b7-4c58-8f0d-6e2a9b7c4f13")

// Step implements draft.Host.
func (inv *invocation) Step(ctx context.Context, name string, fn func(key string) ([]byte, error)) (result []byte, err error) {
	inv.mu.Lock()
	t, repeatable := inv.turn, inv.isRepeatable()
	var scope string
	if inv.call != nil {
		scope = inv.call.id + inv.call.print
	}
	inv.mu.Unlock()
	if t == nil {
		return nil, fault.New(fault.ErrLateWrite, "the step %q was started outside a turn", name)
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}

	scope, n := t.beginStep(scope, name)
	defer func() {
		if err != nil {
			t.undoStep(name, n)
		}
	}()
	key := uuid.NewSHA1(stepSpace, fmt.Appendf(nil, "%q %q %s %q %d", inv.key.Agent, inv.key.Owner, scope, name, n)).String()
	mark := stepPrefix + key
	if repeatable {
		saved, err := inv.engine.readMarks(ctx, inv.key, mark)
		if err != nil {
			return nil, inv.noteStore(err)
		}
		if saved[0] != "" {
			t.noteStep(mark)
			return []byte(saved[0]), nil
		}
	}
	if result, err = fn(key); err != nil {
		return nil, err
	}
	return result, inv.saveStep(ctx, t, store.Mark{Name: mark, Value: string(result), TTL: inv.engine.cfg.KeyTTL})
}

// isRepeatable reports that the turn may run again after a crash.
func (inv *invocation) isRepeatable() bool {
	return inv.call != nil || inv.run != nil && inv.run.Recoverable
}

// saveStep writes a result only if the turn may run again. If the turn may yet
// come to that by detaching, the result waits in memory.
func (inv *invocation) saveStep(ctx context.Context, t *turn, mark store.Mark) error {
	cfg := &inv.engine.cfg
	if len(mark.Value) > cfg.StateBytes {
		return fault.New(fault.ErrTooLarge, "a step's result has %d bytes, and the limit is %d", len(mark.Value), cfg.StateBytes)
	}
	inv.mu.Lock()
	l, current, repeatable := inv.lease, inv.turn == t, inv.isRepeatable()
	if !repeatable && cfg.Takeovers > 0 {
		t.unsaved = append(t.unsaved, mark)
	}
	inv.mu.Unlock()
	switch {
	case !repeatable:
		return nil
	case !current || l == nil:
		return fault.New(fault.ErrLateWrite, "a step finished after its turn had ended, and was not saved")
	}
	if err := inv.noteStore(l.commit(ctx, store.Change{Marks: []store.Mark{mark}})); err != nil {
		return err
	}
	t.noteStep(mark.Name)
	return nil
}

// saveSteps adds the results from before the turn detached to a change.
func (t *turn) saveSteps(change *store.Change) {
	for _, mark := range t.unsaved {
		change.Marks = append(change.Marks, mark)
		t.noteStep(mark.Name)
	}
	t.unsaved = nil
}

func (t *turn) noteStep(mark string) {
	t.stepMu.Lock()
	defer t.stepMu.Unlock()
	t.stepMarks = append(t.stepMarks, mark)
}

// beginStep returns the turn's scope, which is its call's if it has one, and how
// many steps of this name it has had.
func (t *turn) beginStep(callScope, name string) (scope string, n int) {
	t.stepMu.Lock()
	defer t.stepMu.Unlock()
	if t.stepCount == nil {
		t.stepCount, t.stepScope = map[string]int{}, cmp.Or(callScope, t.SnapshotID, uuid.NewString())
	}
	t.stepCount[name]++
	return t.stepScope, t.stepCount[name] - 1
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
