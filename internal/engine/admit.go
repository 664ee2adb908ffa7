package engine

import (
	"context"
	"errors"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// admit takes the session's lease and brings the invocation up to date. If the
// same keyed send has run or is running, it returns that one's output instead.
func (inv *invocation) admit(a *arrival) (*wire.Output, error) {
	for {
		if inv.engine.draining.Err() != nil {
			return nil, inv.engine.shuttingDown()
		}
		l, s, err := inv.acquire(a)
		if err != nil {
			return nil, err
		}
		if l == nil {
			output, err := inv.join()
			if errors.Is(err, errOrphaned) {
				continue
			}
			return output, err
		}
		if s.run == nil {
			return nil, inv.enter(l, s, a)
		}
		// A run whose worker died goes first. Either way, that uses up this lease.
		if err := inv.engine.adopt(inv.ctx, l, s, a.policy == wire.Preempt); err != nil {
			return nil, err
		}
		a.waited, a.first = true, a.policy != wire.Reject
	}
}

// enter makes a granted lease the invocation's own, or else releases it.
func (inv *invocation) enter(l *lease, s *session, a *arrival) error {
	l.keep(inv.stop)
	at, err := inv.startingPoint(inv.ctx, s, a)
	if cause := inv.stopCause(); cause != nil {
		err = cause
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if err == nil && inv.call != nil && inv.req.Outlive && !inv.unbind() {
		err = callerGone(inv.caller) // It left before the turn began, so its retry may run it.
	}
	if err == nil {
		err = inv.moveTo(at, s.SessionID)
	}
	if err != nil {
		l.release()
		return err
	}
	inv.lease = l
	if inv.call != nil {
		inv.record()
	}
	return nil
}

// startingPoint loads the snapshot that the turn continues.
func (inv *invocation) startingPoint(ctx context.Context, s *session, a *arrival) (*journal.Point, error) {
	e, head := inv.engine, journal.HeadID(&s.View)
	if inv.pinned != "" && inv.pinned != head {
		if e.cfg.HeadOnly {
			return nil, fault.NotHead(inv.pinned, head)
		}
		if a.waited && inv.pinned == a.head {
			s.snapshot = "" // It meant the latest, so it does not fork from the turn that it waited for.
		}
	}
	at, err := e.load(ctx, s, a.known)
	if err != nil {
		return nil, err
	}
	if s.Len > 0 {
		e.metrics.loaded(ctx, a.known != nil && !s.scanned)
	}
	if err := e.remember(s, at, a.known); err != nil {
		return nil, err
	}
	return at, nil
}

// remember caches a loaded head. Only a custom state that fits the agent's type
// is ever cached, so that a warm turn need not check it.
func (e *Engine) remember(s *session, at, known *journal.Point) error {
	if known == nil || known.State.Custom != at.State.Custom {
		if err := e.cfg.Kind.Check(at.State.Custom); err != nil {
			return err
		}
	}
	switch {
	case s.Len == 0 && known != nil:
		e.cache.Remove(s.key)
	case at != known && s.Len > 0 && at.Pos == s.Len-1 && at.Anchor() == at.ID:
		e.cache.Put(s.key, at)
	}
	return nil
}

// moveTo makes a snapshot the one that the next turn continues.
func (inv *invocation) moveTo(at *journal.Point, sessionID string) error {
	if inv.sessionID == "" {
		inv.sessionID = sessionID
	}
	if inv.draft != nil && (at.Pos != inv.at.Pos || at.ID != inv.at.ID) {
		if inv.draft.Dirty() {
			return fault.New(status.ErrFailedPrecondition,
				"the agent wrote to the session between two turns, and another caller has changed it since: write inside the turn handler")
		}
		inv.draft.Reset(at.State)
	}
	inv.at = at
	return nil
}
