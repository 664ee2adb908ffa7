package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/exact"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/store"
)

// endTurn commits or rolls back the open turn, and tells the caller.
func (inv *invocation) endTurn(reason *aix.AgentFinishReason, err error) {
	t := inv.turn
	end, keep := inv.judge(reason, err)
	work, bad := inv.draft.Take()
	streamed := work.Custom
	if bad == nil && keep {
		bad = inv.engine.checkSize(work, inv.at.State)
	}
	if bad != nil && (keep || err == nil) {
		end, keep = inv.failure(errors.Join(bad, err)), false
	}
	handOver := inv.handsOver() && !t.claimed
	if keep = keep && !handOver; !keep {
		work = inv.at.State
	}

	// A turn that rolls back still leaves a snapshot if it claimed an interrupt,
	// or if its caller would otherwise have none to go on from.
	stored := inv.engine.cfg.Store != nil
	first := stored && inv.at.Pos < 0 && inv.run == nil && inv.edit == nil && !t.refused && !handOver
	if keep || t.claimed || first {
		if err := inv.save(t, end, work, keep); err != nil {
			end = ending{reason: aix.AgentFinishReasonFailed, err: joinFailures(err, end.err)}
		} else if stored {
			end.savedAs = t.SnapshotID
		}
	}
	if end.savedAs == "" && stored || !keep || len(t.answered) > 0 {
		inv.draft.Reset(inv.at.State)
	}
	if saved := inv.at.State.Custom; saved != streamed && !handOver { // Clients keep the patches that they have seen.
		inv.publish(&aix.AgentStreamChunk{CustomPatch: exact.Replace(json.RawMessage(cmp.Or(saved, "null")))})
	}
	if inv.run != nil && end.savedAs == "" && !handOver {
		inv.run.advance(inv.key)
	}
	inv.closeTurn(end)
}

// joinFailures puts the failure to save first, since that is what the caller must act on.
func joinFailures(saving, turn error) error {
	if turn == nil || errors.Is(turn, store.ErrLeaseLost) {
		return saving
	}
	return fmt.Errorf("%w; the turn had ended with: %w", saving, turn)
}

// save makes the state the invocation's last good snapshot.
func (inv *invocation) save(t *turn, end ending, work state.State, counts bool) error {
	e := inv.engine
	if e.cfg.Store == nil {
		inv.at = journal.Origin(work)
		return nil
	}
	now := e.now()
	header := journal.Header{
		ID: t.SnapshotID, ParentID: t.ParentID, Turns: t.Index, Created: now, Updated: now,
		Status: end.status(), Reason: end.reason, Failure: inv.describe(end.err).Encode(),
	}
	if counts && inv.edit == nil {
		header.Turns++
	}
	work, header.Pauses = t.settlePauses(inv.at, work, end.reason)

	// A keyed send keeps the lease until its output is known, and a run until it settles.
	change := e.appending(inv.sessionID, inv.lease.len)
	change.Release = inv.call == nil && inv.run == nil
	next := inv.at.Append(&change, header, work)
	if counts || t.claimed || !inv.isStoreFault(end.err) { // Otherwise a retry runs the turn again.
		t.forgetSteps(&change)
		if inv.call != nil {
			inv.rememberCall(&change, callRecord{SnapshotID: t.SnapshotID})
		}
	}
	var advanced run
	if inv.run != nil {
		advanced = *inv.run
		advanced.advance(inv.key)
		advanced.write(&change)
	}
	defer e.metrics.timed(inv.ctx, e.metrics.commitTime, time.Now())
	if err := inv.noteStore(inv.lease.commit(inv.ctx, change)); err != nil {
		inv.dropLease()
		if inv.call != nil || inv.run != nil {
			inv.stop(err) // They cannot go on without the lease.
		}
		return err
	}
	if inv.run != nil {
		*inv.run = advanced
	}
	inv.at = next
	if inv.pinned != "" {
		inv.pinned = next.ID
	}
	e.cache.Put(inv.key, next)
	return nil
}

// dropLease lets go after a failed commit, without waiting for a store that may be away.
func (inv *invocation) dropLease() {
	inv.lease.releaseLater()
	inv.lease = nil
}

func (inv *invocation) closeTurn(end ending) {
	if inv.lease != nil && inv.call == nil && inv.run == nil {
		inv.lease.release()
		inv.lease = nil
	}
	if end.err != nil {
		level := slog.LevelError
		if end.reason == aix.AgentFinishReasonAborted || inv.turn.refused {
			level = slog.LevelInfo
		}
		inv.log().Log(context.WithoutCancel(inv.ctx), level, "turn "+string(end.reason), "snapshot", inv.turn.SnapshotID, "error", end.err.Error())
	}
	if inv.turn.watchdog != nil {
		inv.turn.watchdog.Stop()
	}
	if inv.edit == nil {
		inv.engine.metrics.turnEnded(inv.ctx, end.reason, inv.turn.began)
	}
	inv.turn, inv.last = nil, end
	inv.turns++
	if !inv.handsOver() || end.savedAs != "" {
		inv.publish(&aix.AgentStreamChunk{TurnEnd: &aix.TurnEnd{FinishReason: end.reason, SnapshotID: end.savedAs}})
	}
}
