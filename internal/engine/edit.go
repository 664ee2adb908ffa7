package engine

import (
	"context"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// Visitor is an application's code that works on a session between turns.
type Visitor = func(ctx context.Context, root *draft.View) error

// Edit runs fn in place of the agent function, and saves what it changes as a
// snapshot that does not count as a turn.
func (e *Engine) Edit(ctx context.Context, init wire.Init, fn Visitor) (*wire.Output, error) {
	req := &wire.Request{Init: init, Input: &aix.AgentInput{}, Busy: wire.Queue}
	inbox, err := inboxOf(req.Input)
	if err != nil {
		return nil, err
	}
	inv := &invocation{engine: e, req: req, inbox: inbox, out: newOutbox(false), edit: fn}
	return inv.invoke(ctx, nil)
}

// View runs fn on the state that a turn would start from. It takes no lease.
func (e *Engine) View(ctx context.Context, init wire.Init, fn Visitor) error {
	inv := &invocation{engine: e, req: &wire.Request{Init: init}}
	if err := inv.prepare(ctx); err != nil {
		return err
	}
	if e.cfg.Store != nil {
		at, sessionID, err := inv.peek(ctx)
		if err == nil {
			err = inv.moveTo(at, sessionID)
		}
		if err != nil {
			return err
		}
	}
	d := draft.New(inv.sessionID, inv.key.Owner, viewer{e}, e.cfg.Kind, inv.at.State)
	err := fn(d.Root().Context(ctx), d.Root())
	if written := d.Seal(); err != nil || !written {
		return err
	}
	if _, bad := d.Take(); bad != nil {
		return bad
	}
	return errViewing
}

func (inv *invocation) peek(ctx context.Context) (_ *journal.Point, sessionID string, _ error) {
	e := inv.engine
	known := e.cache.Get(inv.key)
	s, err := e.read(ctx, inv.key, query{snapshotID: inv.pinned}.since(known))
	if err != nil {
		return nil, "", err
	}
	if err := inv.checkArrival(s, &arrival{}); err != nil {
		return nil, "", err
	}
	at, err := e.load(ctx, s, known)
	if err != nil {
		return nil, "", err
	}
	return at, s.SessionID, e.remember(s, at, known)
}

var errViewing = fault.New(fault.ErrLateWrite, "a view of a session cannot change it: use Edit")

// viewer hosts a draft that is only read.
type viewer struct{ engine *Engine }

func (viewer) Run(context.Context, draft.Handler) error {
	return fault.New(status.ErrFailedPrecondition, "a view of a session has no turns to run")
}
func (viewer) Emit(context.Context, *aix.AgentStreamChunk) error { return nil }
func (viewer) Streaming() bool                                   { return false }
func (viewer) Step(context.Context, string, func(string) ([]byte, error)) ([]byte, error) {
	return nil, errViewing
}
func (v viewer) Discarded()     { v.engine.Logger().Warn("discarded a write to a view of a session") }
func (v viewer) Now() time.Time { return v.engine.cfg.Clock() }
