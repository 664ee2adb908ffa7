package engine

import (
	"context"
	"errors"
	"time"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/store"
)

func (e *Engine) enlist(inv *invocation) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.draining.Err() != nil {
		return e.shuttingDown()
	}
	e.active[inv] = struct{}{}
	e.busy.Add(1)
	return nil
}

func (e *Engine) discharge(inv *invocation) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.active, inv)
	e.busy.Done()
}

// Shutdown refuses new turns and waits for the running ones. When ctx ends, it
// stops them, waits briefly for their last writes, and returns ctx's error.
func (e *Engine) Shutdown(ctx context.Context) error {
	e.mu.Lock()
	e.drain()
	e.mu.Unlock()

	defer e.wakes.close()
	defer e.close()

	idle := make(chan struct{})
	go func() { // It outlives the call only along with a store that hangs.
		e.busy.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
	}
	stopped := e.stopAll()
	select {
	case <-idle:
	case <-time.After(grace + 2*lastWrite):
	}
	if stopped == 0 {
		return nil
	}
	return ctx.Err()
}

func (e *Engine) stopAll() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	for inv := range e.active {
		inv.stop(e.shuttingDown())
	}
	return len(e.active)
}

// handsOver reports that the work was stopped through no fault of its own, and
// can run again elsewhere. It must then leave no outcome.
func (inv *invocation) handsOver() bool {
	cause := context.Cause(inv.ctx)
	if inv.run != nil {
		// A lease that timed out here may still be good in the store.
		return inv.run.Recoverable && (errors.Is(cause, fault.ErrShuttingDown) || errors.Is(cause, store.ErrLeaseLost))
	}
	return inv.call != nil && errors.Is(cause, fault.ErrShuttingDown)
}

// handOver frees a run that a shutdown stopped for another instance, at once.
// That does not count against the run's takeovers.
func (inv *invocation) handOver() {
	if inv.run == nil || inv.lease == nil || !errors.Is(context.Cause(inv.ctx), fault.ErrShuttingDown) {
		return
	}
	ctx := context.WithoutCancel(inv.ctx)
	change := store.Change{Release: true}
	inv.run.Takeovers--
	inv.run.write(&change)
	err := inv.lease.commit(ctx, change)
	if err == nil {
		err = inv.engine.worklist().Schedule(ctx, store.Job{Key: inv.key, SnapshotID: inv.run.ID}, 0)
	}
	if err != nil {
		inv.engine.Logger().Warn("a detached run could not be handed over, and waits for its lease to lapse",
			"session", inv.sessionID, "snapshot", inv.run.ID, "error", err.Error())
	}
}
