package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/state"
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

// checkSize refuses a state past the limit, unless it shrank.
func (e *Engine) checkSize(s, before state.State) error {
	if size := s.Bytes(); size > e.cfg.StateBytes && size > before.Bytes() {
		return fault.New(fault.ErrTooLarge, "the session's state would have %d bytes, and the limit is %d: shorten the history or start a new session", size, e.cfg.StateBytes)
	}
	return nil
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
