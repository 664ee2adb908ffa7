package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// run is a detached run that has not settled, as its mark holds it. While the
// mark exists, nobody else commits, so the head is the run's latest state.
type run struct {
	ID      string    `json:"id"` // Of its pending snapshot.
	Created time.Time `json:"created"`
	Turn    string    `json:"turn"`           // The snapshot ID reserved for its current turn.
	Done    int       `json:"done,omitempty"` // How many of its inputs have had their turn.
	// Recoverable says that its inputs are saved, and Takeovers how often they were used.
	Recoverable bool `json:"recoverable,omitempty"`
	Takeovers   int  `json:"takeovers,omitempty"`
}

// write adds the run's mark and its lease's label to a change.
func (r *run) write(change *store.Change) {
	change.Marks = append(change.Marks, store.Mark{Name: runMark, Value: encodeMark(*r)})
	change.Label = encodeMark(label{Turn: r.Turn, Run: r.ID, Call: r.ID})
}

// advance moves a run on to its next input.
func (r *run) advance(key store.Key) {
	r.Done++
	r.Turn = snapid.New(key.Tag)
}

// settle adds the run's final snapshot to a change. It follows the run's last commit.
func (r *run) settle(change *store.Change, last *journal.Point, status aix.SnapshotStatus, end ending, now time.Time) *journal.Point {
	change.Marks = append(change.Marks, store.Mark{Name: runMark}, store.Mark{Name: inputsMark})
	return last.Append(change, r.header(last, status, end, now), last.State)
}

func (r *run) header(last *journal.Point, status aix.SnapshotStatus, end ending, now time.Time) journal.Header {
	return journal.Header{
		ID: r.ID, ParentID: last.Anchor(), Turns: last.Turns, Pauses: last.Pauses, Created: r.Created, Updated: now,
		Status: status, Reason: end.reason, Failure: fault.Of(end.err).Encode(),
	}
}

func expiredEnding() ending {
	return ending{reason: aix.AgentFinishReasonFailed, err: fault.New(status.ErrAborted, "the detached run's worker died: the session goes on from its last saved turn")}
}

// isPending reports that a snapshot's run has a worker, or will be given one.
func (e *Engine) isPending(s *session, snapshotID string) bool {
	return s.run != nil && s.run.ID == snapshotID && (s.holder.Run == snapshotID || e.canTakeOver(s.run))
}

// detachIfAsked answers the caller with a pending snapshot, and goes on alone.
// If the session is not ours at the moment, that happens once it is.
func (inv *invocation) detachIfAsked() {
	if !inv.inbox.detaching() {
		return
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	e := inv.engine
	switch {
	case inv.over || inv.run != nil || inv.draft == nil || inv.ctx.Err() != nil:
	case e.cfg.Store == nil:
		inv.failDetach(fault.New(fault.ErrNoStore, "agent %q has no store, and detach requires a session store", e.cfg.Name))
	case inv.lease != nil:
		if err := inv.detach(); err != nil {
			inv.dropLease()
			inv.failDetach(err)
		}
	}
}

func (inv *invocation) failDetach(err error) {
	inv.stop(err)
	if inv.turn != nil {
		inv.turn.refused, inv.turn.claimed = true, inv.turn.claimed && inv.lease != nil
	}
	inv.finishLocked(nil, err)
}

func (inv *invocation) detach() error {
	e := inv.engine
	r := &run{ID: snapid.New(inv.key.Tag), Turn: snapid.New(inv.key.Tag), Created: e.now(), Recoverable: e.cfg.Takeovers > 0}
	inputs := inv.inbox.waiting()
	if t := inv.turn; t != nil {
		r.Turn, inputs = t.SnapshotID, append([]*aix.AgentInput{t.input}, inputs...)
	}
	output := &wire.Output{SessionID: inv.sessionID, SnapshotID: r.ID, FinishReason: aix.AgentFinishReasonDetached}

	change := e.appending(inv.sessionID, inv.lease.len)
	inv.at.Append(&change, r.header(inv.at, aix.SnapshotStatusPending, ending{}, r.Created), inv.at.State)
	r.write(&change)
	inv.rememberStream(&change, r, callRecord{})
	if inv.call != nil {
		change.Marks = append(change.Marks, e.callMark(inv.call.id, callRecord{Print: inv.call.print}.with(output, inv.at.State)))
	}
	if r.Recoverable {
		saved, err := json.Marshal(inputs)
		if err == nil {
			err = fault.Store(e.worklist().Schedule(inv.ctx, store.Job{Key: inv.key, SnapshotID: r.ID}, e.cfg.Lease))
		}
		if err != nil {
			return err
		}
		change.Marks = append(change.Marks, store.Mark{Name: inputsMark, Value: string(saved)})
		if inv.turn != nil {
			inv.turn.saveSteps(&change)
		}
	}
	if err := inv.lease.commit(inv.ctx, change); err != nil {
		return err
	}
	inv.run, inv.call = r, nil
	inv.unbind()
	inv.record()
	inv.draft.Repatch()
	inv.out.close(output, nil)
	return nil
}

// rememberStream lets others follow the run's chunks under its ID.
func (inv *invocation) rememberStream(change *store.Change, r *run, record callRecord) {
	record.Epoch, record.SnapshotID = inv.lease.epoch, r.ID
	change.Marks = append(change.Marks, inv.engine.callMark(r.ID, record))
}

// settleRun gives the pending snapshot its outcome, and releases the session.
func (inv *invocation) settleRun(output *wire.Output, end ending) {
	e := inv.engine
	change := e.appending(inv.sessionID, inv.lease.len)
	change.Release, change.Event, change.EventTTL = true, inv.lastEvent(), e.cfg.StreamTTL
	settled := inv.run.settle(&change, inv.at, end.status(), end, e.now())
	var record callRecord
	if output.SnapshotID = inv.run.ID; end.err == nil && !isUsualResult(output, inv.at.State) {
		record = record.with(output, inv.at.State)
	}
	inv.rememberStream(&change, inv.run, record)
	switch err := inv.lease.commit(context.WithoutCancel(inv.ctx), change); {
	case err == nil:
		e.cache.Put(inv.key, settled)
		e.unschedule(inv.key, inv.run)
	case !errors.Is(err, store.ErrLeaseLost): // Whoever took the lease settles the run.
		inv.log().Error("a detached run could not be settled", "snapshot", inv.run.ID, "error", err.Error())
	}
}
