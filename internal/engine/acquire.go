package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// preemptPoll is how soon a preempting send notices a new holder to stop.
const preemptPoll = 50 * time.Millisecond

// arrival is one send's way to the lease.
type arrival struct {
	policy   wire.Busy
	deadline time.Time
	turnID   string
	known    *journal.Point // The cached state that the query asks to be caught up from.

	answered time.Time // When the store last did; zero before it has.
	head     string    // The session's head on arrival.
	waited   bool
	first    bool // It goes to the front of the queue.
}

func (inv *invocation) arrive(turnID string) *arrival {
	cfg := &inv.engine.cfg
	return &arrival{policy: cmp.Or(inv.req.Busy, cfg.Busy), deadline: time.Now().Add(cfg.QueueWait), turnID: turnID}
}

// acquire waits for the session. It returns no lease, and no error, if the same
// keyed send is running or has run, so that this one should join it.
func (inv *invocation) acquire(a *arrival) (*lease, *session, error) {
	defer inv.engine.metrics.timed(inv.ctx, inv.engine.metrics.queueTime, time.Now())
	l := inv.engine.newLease(inv.key)
	s, err := inv.queue(l, a)
	switch {
	case errors.Is(err, store.ErrUnavailable):
		l.releaseLater()
	case err != nil || inv.call.isIn(s):
		l.release()
	default:
		return l, s, nil
	}
	return nil, s, err
}

// queue bids until the lease is granted, or there is a reason to stop.
func (inv *invocation) queue(l *lease, a *arrival) (*session, error) {
	e := inv.engine
	bid := func() (*session, error) { return inv.bid(l, a) }
	for urgent := true; ; {
		var s *session
		var err error
		if urgent {
			s, err = bid()
		} else {
			s, err = e.poll(inv.ctx, bid)
		}
		delay := e.pollEvery()
		if err == nil {
			if inv.call.isIn(s) {
				return s, nil
			}
			if err := inv.checkArrival(s, a); err != nil || s.Granted {
				return s, err
			}
			if delay, err = inv.contend(s, a); err != nil {
				return nil, err
			}
		} else if !e.isOutage(err, a.answered) {
			return nil, cmp.Or(inv.stopCause(), err)
		}
		left := time.Until(a.deadline)
		if left <= 0 {
			return nil, fault.New(fault.ErrBusy, "the session was still busy after %v: send again later", e.cfg.QueueWait)
		}
		if urgent, err = e.sleep(inv.ctx, e.draining, l.woken, min(delay, left)); err != nil {
			return nil, cmp.Or(inv.stopCause(), err)
		}
		urgent = urgent || a.first
	}
}

func (inv *invocation) bid(l *lease, a *arrival) (*session, error) {
	e := inv.engine
	a.known = e.cache.Get(inv.key)
	q := query{snapshotID: inv.pinned}.since(a.known)
	me := label{Turn: a.turnID}
	if inv.call != nil {
		q.callID, me.Call, me.Print = inv.call.id, inv.call.id, inv.call.print
	}
	bid := store.Bid{Label: encodeMark(me), First: a.first}
	if a.policy != wire.Reject {
		bid.Queue = e.cfg.QueueLimit
	}
	s, err := l.bid(inv.ctx, bid, q)
	if errors.Is(err, store.ErrQueueFull) && (inv.call != nil || a.policy == wire.Preempt) {
		// Neither a send that joins nor one that preempts needs a place in line.
		if s, readErr := e.read(inv.ctx, inv.key, q); readErr == nil && (inv.call.isIn(s) || a.policy == wire.Preempt) {
			return s, nil
		}
	}
	return s, err
}

// checkArrival refuses at once a send that waiting could not help.
func (inv *invocation) checkArrival(s *session, a *arrival) error {
	if a.answered.IsZero() {
		a.head = journal.HeadID(&s.View)
	}
	a.answered = time.Now()
	switch {
	case inv.pinned == "":
	case s.snapshot == "":
		return snapshotNotFound(inv.pinned)
	case a.policy != wire.Preempt && inv.engine.isPending(s, inv.pinned):
		return fault.New(fault.ErrPending, "snapshot %q is pending: wait for its detached run, or abort it", inv.pinned)
	}
	return s.checkID(inv.sessionID)
}

// contend applies the send's policy to a busy session, and says how long to wait.
func (inv *invocation) contend(s *session, a *arrival) (time.Duration, error) {
	e := inv.engine
	a.waited = true
	switch a.policy {
	case wire.Reject:
		return 0, fault.New(fault.ErrBusy, "the session is running another turn: send again when it has ended")
	case wire.Preempt:
		if !a.first { // Get in front before the lease comes free.
			a.first = true
			return 0, nil
		}
		if s.Lease.Epoch != 0 && !s.Lease.Stopped {
			if err := e.cfg.Store.Stop(inv.ctx, inv.key, s.Lease.Epoch); err != nil {
				return 0, fault.Store(err)
			}
		}
		return min(preemptPoll, e.pollEvery()), nil
	default:
		return e.nextPoll(&s.View), nil
	}
}
