package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/store"
)

func snapshotNotFound(id string) error {
	return fault.New(fault.ErrSnapshotNotFound, "snapshot %q was not found", id)
}

func sessionNotFound(id string) error {
	return fault.New(fault.ErrSnapshotNotFound, "session %q was not found", id)
}

func (e *Engine) shuttingDown() error {
	return fault.New(fault.ErrShuttingDown, "this instance of agent %q is shutting down: send again, to another", e.cfg.Name)
}

func stopRequested() error {
	return fault.New(fault.ErrStopped, "the turn was aborted or preempted: %w", context.Canceled)
}

// callerGone says why a caller's context ended, in a form that matches the
// context's error and its cause.
func callerGone(ctx context.Context) error {
	sentinel := fault.ErrStopped
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		sentinel = status.ErrDeadlineExceeded
	}
	cause := context.Cause(ctx)
	if !errors.Is(cause, ctx.Err()) {
		cause = fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return fault.Caused(sentinel, cause, "the caller stopped the turn")
}

// unauthenticated gives a status to an owner function's error, if it has none.
func unauthenticated(err error) error {
	if _, classified := status.Classified(err); classified {
		return err
	}
	return fault.Caused(status.ErrUnauthenticated, err, "the caller could not be identified")
}

func isStoreError(err error) bool {
	return errors.Is(err, store.ErrLeaseLost) || errors.Is(err, store.ErrUnavailable) || errors.Is(err, fault.ErrOutcomeUnknown)
}

// noteStore passes on the result of a call to our own store.
func (inv *invocation) noteStore(err error) error {
	if err != nil && isStoreError(err) {
		inv.storeFailed.Store(true)
	}
	return err
}

// isStoreFault reports a failure that tells its caller to send again. A key must
// not remember one, or every retry would get it back.
func (inv *invocation) isStoreFault(err error) bool {
	return err != nil && isStoreError(err) && (inv.storeFailed.Load() || isStoreError(context.Cause(inv.ctx)))
}

// describe keeps another agent's unknown outcome from passing for this turn's.
func (inv *invocation) describe(err error) *fault.Failure {
	failure := fault.Of(err)
	if failure != nil && isStoreError(err) && !inv.isStoreFault(err) {
		own := *failure
		own.Reason = ""
		return &own
	}
	return failure
}

// protect turns a panic in a user's code into an error.
func (inv *invocation) protect(what string, fn func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			inv.log().Error(what+" panicked", "panic", fmt.Sprint(r), "stack", string(debug.Stack()))
			cause, ok := r.(error)
			if !ok {
				cause = fmt.Errorf("%v", r)
			}
			err = status.Errorf(status.ErrPanic, "%s panicked: %w", what, cause)
		}
	}()
	return fn()
}
