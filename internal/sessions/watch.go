package sessions

import (
	"cmp"
	"context"
	"errors"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/lease"
	"github.com/turnloop-go/turnloop/internal/ledger"
	"github.com/turnloop-go/turnloop/internal/stream"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// Watch implements wire.Sessions.
func (s Service) Watch(ctx context.Context, req *wire.WatchRequest, emit wire.Emit) error {
	key, err := s.Locate(ctx, req.SessionID, req.After)
	if err != nil {
		return err
	}
	w := &watcher{ledger: s.Leases.Ledger, req: req, emit: emit, query: ledger.Query{SnapshotID: req.After}}
	doubted := false
	return s.Leases.Watch(ctx, key, &w.query, func(reading *ledger.Session) (lease.Next, error) {
		next, err := w.advance(ctx, reading)
		// Records may seem damaged because the session was deleted or rewritten after the reading.
		if errors.Is(err, status.ErrDataLoss) && !doubted {
			doubted, w.last = true, nil
			return lease.ReadAgain, nil
		}
		doubted = false
		return next, err
	})
}

// watcher turns readings of a session into the events of its turns. The log says
// which turns were saved, the lease's label which one is running, and the stored
// streams what they sent. One goroutine uses it.
type watcher struct {
	ledger *ledger.Ledger
	req    *wire.WatchRequest
	emit   wire.Emit
	query  ledger.Query // For the next reading. It asks for the open turn's events.

	placed bool           // The first reading has been taken in.
	live   bool           // The turns that were saved before the watch began have been reported.
	next   int            // The position of the first record that has not been reported.
	last   *journal.Point // The last record that was loaded.
	run    string         // The last detached run that was seen. Its own two records are no turns.
	turn   watched        // The last turn that was looked at.
	ended  bool           // An end has been emitted.
}

// watched is how far a turn has been reported.
type watched struct {
	id     string
	cursor wire.Cursor // In the stream of its lease, which may have other turns too.
	shown  shown
	inside bool // The cursor is past the turn's start.
	beyond bool // The rest of the stream is another turn's, or has a gap.
}

type shown int

const (
	nothing   shown = iota
	bareStart       // A start without an input, which a better one may replace.
	started
	finished
)

func (w *watcher) advance(ctx context.Context, s *ledger.Session) (_ lease.Next, err error) {
	first := !w.live
	if err = w.place(s); err == nil {
		err = w.reportSaved(ctx, s)
	}
	if err == nil && first {
		w.live, err = true, w.emit(wire.Event{Live: true})
	}
	if err == nil && !w.isOver() {
		err = w.reportRunning(ctx, s, first)
	}
	open := w.turn.id != "" && w.turn.shown != finished
	if err != nil || w.req.Once && (w.ended || !open && !isRunning(s)) {
		return lease.Done, err
	}
	w.query.SnapshotID, w.query.Epoch, w.query.After = "", 0, 0
	if open && !w.turn.beyond {
		w.query.Epoch, w.query.After = w.turn.cursor.Attempt, w.turn.cursor.Seq
	}
	return lease.Wait, nil
}

func (w *watcher) isOver() bool { return w.req.Once && w.ended }

func isRunning(s *ledger.Session) bool { return s.Run != nil && s.IsPending(s.Run.ID) }

// place finds the first record to report.
func (w *watcher) place(s *ledger.Session) error {
	switch {
	case w.placed && s.Len == 0 && w.next > 0:
		return fault.New(fault.ErrSnapshotNotFound, "the session was deleted while it was watched")
	case w.placed:
		w.next = min(w.next, s.Len) // An operator may have pruned the log.
	case w.req.After != "" && s.Position == "":
		return fault.SnapshotNotFound(w.req.After)
	case w.req.After != "":
		pos, err := journal.Position(s.Position, &s.View)
		if err != nil {
			return fault.Store(err)
		}
		w.next = pos + 1
	case w.req.Once:
		w.next = s.Len
	}
	w.placed = true
	if s.Run != nil && w.run == "" {
		w.run = s.Run.ID
	}
	return s.CheckID(w.req.SessionID)
}

// reportSaved reports the turns that the log has gained.
func (w *watcher) reportSaved(ctx context.Context, s *ledger.Session) (err error) {
	chain := ancestry{ledger: w.ledger, session: s, log: journal.Open(w.ledger.Store, s.Key, &s.View)}
	for ; w.next < s.Len && !w.isOver(); w.next++ {
		at, bad := chain.log.Load(ctx, w.next, cmp.Or(w.last, w.ledger.Cache.Get(s.Key)))
		switch {
		case bad != nil:
			return fault.Store(bad)
		case at.Status == aix.SnapshotStatusPending:
			w.run = at.ID
		case at.ID != w.run && at.Created.Equal(at.Updated):
			err = w.reportTurn(ctx, chain, at)
		case w.turn.shown != finished && w.turn.shown != nothing: // The run was settled over its turn.
			err = w.end(&wire.Output{SessionID: s.SessionID, FinishReason: at.Reason, Error: fault.Decode(at.Failure)})
		}
		if err != nil {
			return err
		}
		w.last = at
	}
	return nil
}

func (w *watcher) reportTurn(ctx context.Context, chain ancestry, at *journal.Point) error {
	s := chain.session
	epoch, err := w.ledger.StreamEpoch(ctx, s.Key, at.ID)
	if err != nil {
		return err
	}
	if w.turn.id == at.ID {
		epoch = cmp.Or(epoch, w.turn.cursor.Attempt)
	}
	if err := w.follow(ctx, s, at.ID, epoch); err != nil {
		return err
	}
	if w.turn.shown < started {
		parent := w.last
		if parent == nil || parent.ID != at.ParentID {
			if parent, err = chain.load(ctx, at.ParentID, at); err != nil {
				return err
			}
		}
		start, err := startOf(at, parent)
		if err != nil {
			return fault.Store(err)
		}
		if err := w.emit(wire.Event{Start: start}); err != nil {
			return err
		}
	}
	output := &wire.Output{SessionID: s.SessionID, SnapshotID: at.ID, FinishReason: at.Reason, Error: fault.Decode(at.Failure)}
	if items := at.State.Messages.Items(); len(items) > 0 && output.Error == nil {
		if output.Message, err = codec.DecodeMessage(items[len(items)-1]); err != nil {
			return fault.Store(err)
		}
	}
	return w.end(output)
}

// reportRunning reports what the turn that has the lease has sent so far.
func (w *watcher) reportRunning(ctx context.Context, s *ledger.Session, first bool) error {
	id := s.Holder.Turn
	if id == "" || id == s.HeadID() { // A keyed send keeps its lease for a moment after its commit.
		if isRunning(s) {
			return nil // Another instance will take the run over.
		}
		return w.follow(ctx, s, "", 0)
	}
	if err := w.follow(ctx, s, id, s.Lease.Epoch); err != nil || !first || w.turn.shown != nothing {
		return err
	}
	w.turn.shown = bareStart // It began before anybody watched, so it may never be announced.
	return w.emit(wire.Event{Start: &wire.TurnStart{TurnID: id, MayFill: s.Holder.Announce}})
}

// follow makes a turn the current one, and emits what is new in its stream. The
// turn before it, if that is still open, was not saved.
func (w *watcher) follow(ctx context.Context, s *ledger.Session, turnID string, epoch int64) error {
	if w.turn.id != turnID && w.turn.id != "" {
		err := w.drain(ctx, s)
		if err == nil && w.turn.shown != nothing && w.turn.shown != finished {
			lost := fault.New(status.ErrUnavailable, "the turn ended without being saved")
			err = w.end(&wire.Output{SessionID: w.req.SessionID, FinishReason: aix.AgentFinishReasonFailed, Error: fault.Of(lost)})
		}
		if err != nil {
			return err
		}
	}
	if w.turn.id != turnID || w.turn.cursor.Attempt != epoch {
		w.turn = watched{id: turnID, cursor: wire.Cursor{Attempt: epoch}}
	}
	return w.drain(ctx, s)
}

// drain emits the current turn's events up to the end of what is stored.
func (w *watcher) drain(ctx context.Context, s *ledger.Session) (err error) {
	t := &w.turn
	customOf := func(snapshotID string) (string, error) { return w.ledger.Custom(ctx, s.Key, snapshotID) }
	for more := t.cursor.Attempt != 0; more && !t.beyond && t.shown != finished; {
		reading := s
		if w.query.Epoch != t.cursor.Attempt || w.query.After != t.cursor.Seq {
			var q ledger.Query
			q.Epoch, q.After = t.cursor.Attempt, t.cursor.Seq
			if reading, err = w.ledger.Read(ctx, s.Key, q); err != nil {
				return err
			}
		}
		gap, err := stream.Replay(reading.Events, &t.cursor, customOf, func(event wire.Event) error { return w.pass(s, event) })
		if err != nil {
			return err
		}
		t.beyond, more = t.beyond || gap, reading.More
	}
	return nil
}

// pass emits an event of a stream if it is the current turn's.
func (w *watcher) pass(s *ledger.Session, event wire.Event) error {
	t := &w.turn
	if event.Cursor.Seq == 1 && event.Start == nil && (s.Run == nil || s.Run.Done == 0) {
		// A keyed send or a run that was not announced.
		announced := t.shown
		t.inside, t.shown = true, started
		if announced == nothing {
			if err := w.emit(wire.Event{Start: &wire.TurnStart{TurnID: t.id}}); err != nil {
				return err
			}
		}
	}
	event.Cursor, event.More = wire.Cursor{}, false
	switch {
	case event.Start != nil && event.Start.TurnID == t.id:
		t.inside, t.shown = true, started
	case !t.inside || t.beyond || t.shown == finished:
		return nil
	case event.Start != nil || event.Chunk != nil && event.Chunk.TurnEnd != nil:
		t.beyond = true
		return nil
	case event.End != nil:
		return w.end(event.End)
	}
	return w.emit(event)
}

func (w *watcher) end(output *wire.Output) error {
	w.turn.shown, w.ended = finished, true
	return w.emit(wire.Event{End: output})
}
