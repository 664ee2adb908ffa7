package engine

import (
	"errors"
	"fmt"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/store"
)

// ending is how a turn or an invocation ended.
type ending struct {
	reason   aix.AgentFinishReason
	err      error  // Set exactly when the reason is failed or aborted.
	reported bool   // The handler gave that reason, and no error.
	savedAs  string // The snapshot that holds it, if any.
}

func (end ending) status() aix.SnapshotStatus {
	switch end.reason {
	case aix.AgentFinishReasonFailed:
		return aix.SnapshotStatusFailed
	case aix.AgentFinishReasonAborted:
		return aix.SnapshotStatusAborted
	default:
		return aix.SnapshotStatusCompleted
	}
}

// finished is the ending for a reason that came without an error.
func finished(reason aix.AgentFinishReason) ending {
	switch reason {
	case "":
		return ending{reason: aix.AgentFinishReasonStop}
	case aix.AgentFinishReasonStop, aix.AgentFinishReasonLength, aix.AgentFinishReasonBlocked,
		aix.AgentFinishReasonInterrupted, aix.AgentFinishReasonOther, aix.AgentFinishReasonUnknown:
		return ending{reason: reason}
	case aix.AgentFinishReasonFailed:
		return ending{reason: reason, reported: true, err: fault.New(status.ErrUnknown, "the agent reported that the turn failed")}
	case aix.AgentFinishReasonAborted:
		return ending{reason: reason, reported: true, err: fault.New(status.ErrAborted, "the agent reported that the turn was aborted")}
	default:
		return ending{reason: aix.AgentFinishReasonOther}
	}
}

// failure is the ending for an error. If the invocation was stopped, that is its cause.
func (inv *invocation) failure(err error) ending {
	cause := inv.stopCause()
	if t := inv.turn; cause == nil && t != nil && !t.deadline.IsZero() && !time.Now().Before(t.deadline) {
		cause = inv.engine.timedOut()
	}
	switch {
	case cause == nil:
		return ending{reason: aix.AgentFinishReasonFailed, err: err}
	case err == nil || errors.Is(cause, err) || err.Error() == cause.Error():
		err = cause
	default:
		err = fmt.Errorf("%w: %w", cause, err)
	}
	for _, byCaller := range []error{fault.ErrStopped, fault.ErrShuttingDown, status.ErrDeadlineExceeded} {
		if errors.Is(cause, byCaller) && !errors.Is(cause, fault.ErrTurnTimeout) && !errors.Is(cause, store.ErrUnavailable) {
			return ending{reason: aix.AgentFinishReasonAborted, err: err}
		}
	}
	return ending{reason: aix.AgentFinishReasonFailed, err: err}
}

// judge applies the finish-reason table to what a handler returned. Keep says
// whether its work is saved.
func (inv *invocation) judge(reason *aix.AgentFinishReason, err error) (end ending, keep bool) {
	if stopped := inv.failure(nil); stopped.err != nil {
		// A handler that claims success after it was stopped has ignored its context.
		return inv.failure(err), reason != nil && err != nil
	}
	switch {
	case reason == nil && err == nil:
		return finished(""), true
	case err == nil || reason != nil && *reason == aix.AgentFinishReasonInterrupted:
		return finished(*reason), true
	}
	return inv.failure(err), reason != nil
}
