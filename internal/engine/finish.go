package engine

import (
	"cmp"
	"errors"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// finish ends the invocation with what the agent function returned.
func (inv *invocation) finish(result *aix.AgentResult, err error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.finishLocked(result, err)
}

func (inv *invocation) finishLocked(result *aix.AgentResult, err error) {
	if inv.over {
		return
	}
	if inv.draft == nil {
		inv.concludeUnstarted(nil, err)
		return
	}
	late := inv.draft.Seal()
	if inv.turn != nil {
		if err = cmp.Or(err, inv.stopCause()); err == nil {
			err = fault.New(status.ErrFailedPrecondition, "the agent function returned while Run was still running")
		}
		inv.endTurn(nil, err)
		err = inv.last.err
	}
	if late && err == nil {
		err = fault.New(fault.ErrLateWrite, "the agent wrote to the session outside a turn, and that was not saved: write before Run, or in the turn handler")
	}

	output, end := inv.output(result, err)
	switch {
	case inv.handsOver() && end.err != nil && end.savedAs == "":
		inv.handOver()
		inv.conclude(nil, inv.stopCause())
		return
	case inv.lease == nil:
	case inv.run != nil:
		inv.settleRun(output, end)
	case inv.call != nil:
		inv.settleCall(output, end)
	}
	inv.conclude(output, nil)
}

// output never reports success for a turn that failed, whatever the agent
// function made of Run's error.
func (inv *invocation) output(result *aix.AgentResult, err error) (*wire.Output, ending) {
	output := &wire.Output{SessionID: inv.sessionID, SnapshotID: inv.at.Anchor()}
	end := inv.last
	if err == nil && result != nil && (end.err == nil || end.reported) {
		if result.FinishReason != "" && end.err == nil {
			end = finished(result.FinishReason)
			end.savedAs = inv.last.savedAs
		}
		err = copyResult(output, result)
	}
	switch {
	case err == nil:
	case end.err != nil && errors.Is(err, end.err):
		end.err = err
	default:
		end = inv.failure(err)
		end.savedAs = inv.last.savedAs
		inv.log().Error("the agent function failed", "error", err.Error())
	}
	if inv.engine.cfg.Store == nil {
		if output.State, err = inv.at.State.Held(inv.sessionID); err != nil {
			end = inv.failure(err)
		}
	}
	end.reason = cmp.Or(end.reason, aix.AgentFinishReasonStop)
	output.FinishReason, output.Error = end.reason, inv.describe(end.err)
	return output, end
}

func copyResult(output *wire.Output, result *aix.AgentResult) (err error) {
	if result.Message != nil {
		output.Message, err = codec.CopyMessage(result.Message)
	}
	if err == nil {
		output.Artifacts, err = codec.CopyArtifacts(result.Artifacts)
	}
	if err != nil {
		return draft.Unsavable(err)
	}
	return nil
}

// concludeUnstarted ends an invocation whose agent function has not run.
func (inv *invocation) concludeUnstarted(joined *wire.Output, err error) {
	if !inv.over {
		inv.handOver()
		inv.conclude(joined, err)
	}
}

// conclude lets go of everything, and gives the caller the outcome.
func (inv *invocation) conclude(output *wire.Output, err error) {
	if inv.over {
		return
	}
	inv.over = true
	inv.inbox.Close()
	inv.lastEvent()
	if inv.lease != nil {
		inv.lease.release()
	}
	inv.unbind()
	inv.unwatch()
	inv.stop(errEnded)
	inv.engine.discharge(inv)
	inv.out.close(output, err)
}

var errEnded = fault.New(fault.ErrLateWrite, "the invocation has ended")
