package engine

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/lease"
	"github.com/turnloop-go/turnloop/internal/ledger"
	"github.com/turnloop-go/turnloop/internal/posts"
	"github.com/turnloop-go/turnloop/internal/stream"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// hold is an invocation's hold on its session: where the session stands, and the
// lease to change it. It is all that a [kind] works with.
type hold struct {
	// These never change, and nor does the target's key.
	engine     *Engine
	life       *lifetime
	stream     *stream.Stream
	policy     wire.Busy
	unattended bool // It is a takeover or a post, and so has no caller to ask a policy about.

	// storeFailed says that a call to our own store failed in this turn. A handler's
	// error may look the same, if it came from another agent.
	storeFailed atomic.Bool

	// The invocation's lock guards the rest.
	target
	at       *journal.Point // The last good snapshot; nil before the session is first loaded.
	lease    *lease.Lease   // Nil while the session is not ours.
	audience audience
}

func newHold(e *Engine, p plan, life *lifetime, s *stream.Stream) *hold {
	if p.lease != nil {
		p.lease.Keep(life.stop)
	}
	return &hold{engine: e, life: life, stream: s, policy: p.policy, unattended: p.lease != nil,
		target: p.target, at: p.at, lease: p.lease, audience: audience{asked: p.announce}}
}

// grant is a lease, and the snapshot that a turn under it continues.
type grant struct {
	session     *ledger.Session // The reading that came with the lease.
	lease       *lease.Lease
	at          *journal.Point
	sessionID   string
	savedSteps  ledger.SavedSteps
	arrivalHead string // The session's head when the send arrived.
}

// acquire waits for the session and loads it. It runs without the invocation's
// lock, so it is given a copy of the target. Pass any grant to take, even beside an error.
func (h *hold) acquire(t target, label ledger.Label) (grant, error) {
	e, ctx := h.engine, h.life.ctx
	label.Announce = h.audience.asked // That never changes, so it needs no lock.
	w := &lease.Waiter{
		Key: t.key, Label: label, Policy: h.policy, Query: ledger.Query{SnapshotID: t.pinned, StreamID: label.StreamID, Steps: label.StreamID != "", State: true},
		Check: func(s *ledger.Session) error { return t.check(s, h.policy) },
	}
	for {
		began := time.Now()
		l, s, err := e.leases.Acquire(ctx, w)
		e.metrics.timed(ctx, e.metrics.queueTime, began)
		if err != nil {
			return grant{}, err
		}
		if s.Run == nil {
			g := grant{lease: l, session: s, sessionID: s.SessionID, arrivalHead: w.ArrivalHead, savedSteps: s.SavedSteps}
			revoked, err := l.KeepAfter(ctx, h.life.stop, func() (err error) {
				g.at, err = h.load(t, s, w)
				return err
			})
			if !revoked {
				return g, err
			}
			l.Release() // The session was deleted, so this send starts a new one.
		} else if err := e.runs.adopt(ctx, l, s, h.policy == wire.Preempt); err != nil {
			// A run whose worker died goes first. Either way, that uses up this lease.
			return grant{}, err
		}
		w.Requeue()
	}
}

// load returns the snapshot that a turn continues.
func (h *hold) load(t target, s *ledger.Session, w *lease.Waiter) (*journal.Point, error) {
	e := h.engine
	if head := s.HeadID(); t.pinned != "" && t.pinned != head {
		if e.cfg.HeadOnly {
			return nil, fault.NotHead(t.pinned, head)
		}
		if w.Waited && t.pinned == w.ArrivalHead {
			s.Position = "" // It meant the latest, so it does not fork from the turn that it waited for.
		}
	}
	at, err := e.ledger.Start(h.life.ctx, s)
	if at != nil && s.Len > 0 {
		e.metrics.loaded(h.life.ctx, s.Warm)
	}
	return at, err
}

// take makes a grant's lease this hold's own, to be released with it.
func (h *hold) take(g grant) {
	h.lease, h.sessionID = cmp.Or(g.lease, h.lease), cmp.Or(h.sessionID, g.sessionID)
}

// release is the one place where an invocation gives up its lease. It does
// nothing to a lease that a commit has already released.
func (h *hold) release() {
	if h.lease != nil {
		h.stream.EndRecording()
		h.lease.Release()
		h.lease = nil
	}
}

// appending makes a change one that adds records to the session's log.
func (h *hold) appending(change store.Change) store.Change {
	return h.engine.appendTo(change, h.sessionID, h.lease.Length())
}

// save commits a turn's snapshot along with a change, and makes it the last good one.
func (h *hold) save(change store.Change, s *turnSnapshot) error {
	e := h.engine
	change = h.appending(change)
	change.Release = s.release
	finishMemory, err := h.prepareMemory(s)
	if err != nil {
		return err
	}
	change.Marks = append(change.Marks, s.marks...)
	if e.office != nil {
		s.state = e.office.Settle(&change, posts.Turn{Parent: h.at, Header: s.header, Work: s.state, Job: s.job})
	}
	next := h.at.Append(&change, s.header, s.state)
	ledger.Summarize(&change, h.at, next)
	h.audience.save(h, &change, next.ID)
	defer e.metrics.timed(h.life.ctx, e.metrics.commitTime, time.Now())
	err = h.stream.CommitWith(func(chunks store.Change) error {
		change.Event, change.EventTTL = chunks.Event, chunks.EventTTL
		return h.lease.Commit(h.life.ctx, change)
	})
	// The store knows a repeated commit by its record, which a redaction may have replaced since.
	if change.Release && errors.Is(err, store.ErrLeaseLost) && e.ledger.Has(h.life.ctx, h.key, next.ID) {
		h.lease.Release()
		err = nil
	}
	finishMemory(err)
	if err != nil {
		return h.noteStore(err)
	}
	h.at = next
	if h.pinned != "" {
		h.pinned = next.ID
	}
	e.ledger.Cache.Put(h.key, next)
	return nil
}

// noteStore passes on the result of a call to our own store. It needs no lock.
func (h *hold) noteStore(err error) error {
	if isStoreError(err) {
		h.storeFailed.Store(true)
	}
	return err
}

// storeTrouble reports that our own store has failed in this turn, or has stopped the invocation.
func (h *hold) storeTrouble() bool {
	return h.storeFailed.Load() || isStoreError(context.Cause(h.life.ctx))
}

// describe keeps another agent's unknown outcome from passing for this turn's.
func (h *hold) describe(err error) *fault.Failure {
	failure := fault.Of(err)
	if isStoreError(err) && !h.storeTrouble() {
		own := *failure
		own.Reason = ""
		return &own
	}
	return failure
}

// isStoreError reports an error that tells its caller to send again.
func isStoreError(err error) bool {
	return errors.Is(err, store.ErrLeaseLost) || errors.Is(err, store.ErrUnavailable) || errors.Is(err, fault.ErrOutcomeUnknown)
}
