package engine

import (
	"context"
	"errors"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/lease"
	"github.com/turnloop-go/turnloop/internal/ledger"
	"github.com/turnloop-go/turnloop/internal/posts"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// Posts is how wire.PostsOf finds the agent's posts. It returns nil if it accepts none.
func (e *Engine) Posts() wire.Posts {
	if e.office == nil {
		return nil
	}
	return e.office
}

// openOffice starts the scheduler, which runs until the engine shuts down.
func openOffice(e *Engine) {
	poster, _ := store.As[store.Poster](e.cfg.Store) // The runtime has checked it.
	scheduler := posts.NewScheduler(&posts.Scheduler{
		Agent: e.cfg.Name, Poster: poster, Workers: e.cfg.Posts.Running, Logger: e.Logger,
		Play: func(key store.Key, patient bool) (bool, error) { return playPost(e, key, patient) },
	})
	e.office = &posts.Office{
		Limits: *e.cfg.Posts, Ledger: e.ledger, Poster: poster, Gate: e.gate, KeyTTL: e.cfg.KeyTTL, Now: e.now, Logger: e.Logger, Hurry: scheduler.Hurry,
		Locate: func(ctx context.Context, id string) (store.Key, error) { return e.locator.locate(ctx, id, "") },
	}
	e.roster.busy.Go(func() { scheduler.Run(e.roster.draining) })
}

// playPost runs the turn of a session's next post, and reports whether another may be due.
func playPost(e *Engine, key store.Key, patient bool) (more bool, _ error) {
	ctx := e.roster.draining
	if due, err := e.office.HasDue(ctx, key); err != nil || !due {
		return false, err
	}
	p, err := planPost(ctx, e, key, patient)
	switch {
	case errors.Is(err, fault.ErrOverloaded) || errors.Is(err, fault.ErrBusy) || errors.Is(err, store.ErrQueueFull) || errors.Is(err, store.ErrLeaseLost):
		return false, nil
	case errors.Is(err, store.ErrConflict): // The post was cancelled just now.
		return true, nil
	case p == nil:
		return true, err
	}
	// The turn logs its own failure, and the post stays in the store unless the turn used it up.
	req := &wire.Request{Init: wire.Init{SessionID: p.target.sessionID}, Input: p.inbox.waiting()[0]}
	_, _ = e.traceInvocation(context.Background(), req, func(ctx context.Context) (*wire.Output, error) { return e.run(ctx, *p, nil) })
	return true, nil
}

// reentry is how long a post that has waited for its session then waits for room. The
// turn before it gives up its place just after its lease.
const reentry = 50 * time.Millisecond

// planPost takes a place in the gate, a session's lease and its next post. With a
// nil plan, it holds none of them.
func planPost(ctx context.Context, e *Engine, key store.Key, patient bool) (p *plan, err error) {
	var room place
	defer func() {
		if p == nil {
			room.free()
		}
	}()
	if room.leave, err = e.gate.EnterPaid(ctx, key.Owner); err != nil {
		return nil, err
	}
	k := posted{turnID: snapid.New(key.Tag)}
	k.streamID = snapid.New(key.Tag)
	w := &lease.Waiter{
		Key: key, Policy: wire.Reject, Query: ledger.Query{State: true}, Label: ledger.Label{Turn: k.turnID, StreamID: k.streamID, Post: true},
		Check: func(s *ledger.Session) error {
			if !s.Granted { // It may wait behind a run for hours, and must not keep sends out meanwhile.
				room.free()
			}
			if s.Holder.Post {
				return fault.ErrBusy // That instance goes on to the session's other posts.
			}
			return nil
		},
	}
	if patient {
		w.Policy = wire.Queue
	}
	l, s, err := e.leases.Acquire(ctx, w)
	if err != nil {
		return nil, err
	}
	if s.Run != nil { // A run whose worker died goes first.
		return nil, e.runs.adopt(ctx, l, s, false)
	}
	if room.leave == nil {
		briefly, cancel := context.WithTimeoutCause(ctx, reentry, fault.ErrOverloaded)
		defer cancel()
		if room.leave, err = e.gate.EnterPaid(briefly, key.Owner); err != nil {
			l.Release()
			return nil, err
		}
	}
	if k.job, err = e.office.Take(ctx, s, k.turnID, l.Commit); k.job == nil {
		l.Release()
		return nil, err
	}
	return &plan{
		target: target{key: key, sessionID: k.job.SessionID}, kind: k,
		inbox: closedInbox([]*aix.AgentInput{k.job.Input}), body: e.cfg.Func, at: k.job.At, lease: l, leave: room.leave,
	}, nil
}

// posted is the turn of a post. Others can follow it as they do a keyed send, but
// what runs it again is its post, which stays in the store until a commit uses it up.
type posted struct {
	keyed
	turnID string
	job    *posts.Job
}

func (k posted) traits() traits {
	t := k.keyed.traits()
	t.background, t.handsOverOn = true, runHandsOverOn
	return t
}

func (k posted) beginTurn(h *hold, t *turn) error {
	t.SnapshotID, t.job = k.turnID, k.job
	h.stream.Record(h.lease, h.engine.cfg.StreamTTL)
	t.steps.keepIn(h.lease, k.job.Scope())
	return nil
}

func (k posted) endTurn(h *hold, s *turnSnapshot) error {
	if s != nil {
		s.job = k.job
	}
	return k.keyed.endTurn(h, s)
}

func (k posted) close(h *hold, output *wire.Output, end ending) {
	if output == nil && h.lease != nil && errors.Is(end.err, fault.ErrShuttingDown) {
		_ = h.lease.Write(h.life.ctx, store.Change{Posts: k.job.Refund()}) // At worst the try counts.
	}
	k.keyed.close(h, output, end)
}

// Desk implements draft.PostHost.
func (h host) Desk() (draft.Desk, error) {
	inv := h.inv
	if inv.engine.office == nil {
		return nil, nil
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	t, l := inv.turn, inv.hold.lease
	if t == nil || l == nil {
		return nil, fault.New(fault.ErrLateWrite, "posts were used outside a turn")
	}
	if t.desk == nil {
		t.desk = &posts.Desk{
			Office: inv.engine.office, Key: inv.hold.key, Draft: inv.draft, Job: t.job,
			Commit: l.Commit, Report: inv.hold.noteStore,
		}
	}
	return t.desk, nil
}
