package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// turn is one input, from when the session is ours until the commit.
type turn struct {
	draft.Turn
	input       *aix.AgentInput
	arrivalHead string
	began       time.Time
	deadline    time.Time // Zero for none.
	watchdog    *time.Timer
	started     bool

	answered map[string]bool // Tool requests that this or another turn has claimed.
	claimed  bool            // This turn has claimed some.
	refused  bool            // The input was refused before the handler ran.

	unsaved []store.Mark // Steps' results, for the store if the turn detaches. The invocation's lock guards it.

	stepMu    sync.Mutex
	stepCount map[string]int
	stepScope string   // The same each time that this turn runs.
	stepMarks []string // The results that the store has.
}

// Run implements draft.Host.
func (inv *invocation) Run(ctx context.Context, handler draft.Handler) error {
	if !inv.running.CompareAndSwap(false, true) {
		return fault.New(status.ErrFailedPrecondition, "Run is already running: call it once at a time, and not from a handler")
	}
	defer inv.running.Store(false)
	for {
		t, err := inv.nextTurn(ctx)
		if t == nil {
			return err
		}
		if err := inv.traceTurn(ctx, t, func(ctx context.Context) error { return inv.play(ctx, t, handler) }); err != nil {
			return err
		}
	}
}

// saveUnplayed ends the first turn of an agent function that answered without
// calling Run, since a turn that its caller sees succeed must be saved.
func (inv *invocation) saveUnplayed(result *aix.AgentResult) error {
	inv.mu.Lock()
	t := inv.turn
	unplayed := t != nil && !t.started
	inv.mu.Unlock()
	if !unplayed {
		return nil
	}
	return inv.play(inv.ctx, t, func(context.Context, *aix.AgentInput, draft.Turn) (*aix.AgentFinishReason, error) {
		return &cmp.Or(result, &aix.AgentResult{}).FinishReason, nil
	})
}

// nextTurn returns nil when the inputs have ended, or with the reason why the
// next one cannot run.
func (inv *invocation) nextTurn(ctx context.Context) (*turn, error) {
	if t, ended := inv.startTurn(); t != nil || ended {
		return t, nil
	}
	in, err := inv.nextInput(ctx)
	if err == nil && in == nil && !inv.inbox.detaching() {
		return nil, nil
	}
	if err == nil {
		_, err = inv.openTurn(in)
	}
	if err != nil {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.last = inv.failure(err)
		inv.halted = inv.ctx.Err() != nil || inv.engine.draining.Err() != nil
		if in != nil {
			inv.publish(&aix.AgentStreamChunk{TurnEnd: &aix.TurnEnd{FinishReason: inv.last.reason}})
		}
		return nil, inv.last.err
	}
	inv.detachIfAsked()
	t, _ := inv.startTurn()
	return t, nil
}

// startTurn returns the open turn, if there is one.
func (inv *invocation) startTurn() (t *turn, ended bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.turn != nil {
		inv.turn.started = true
	}
	return inv.turn, inv.over || inv.halted
}

// nextInput waits for an input, and leaves it in the inbox until the session is
// ours. It returns nil when there are no more.
func (inv *invocation) nextInput(ctx context.Context) (*aix.AgentInput, error) {
	for {
		in, open := inv.inbox.peek()
		if in != nil || !open {
			return in, nil
		}
		select {
		case <-inv.inbox.changed:
		case <-inv.ctx.Done():
			return nil, inv.stopCause()
		case <-ctx.Done():
			return nil, cmp.Or(inv.stopCause(), context.Cause(ctx))
		case <-inv.engine.draining.Done():
			return nil, inv.engine.shuttingDown()
		}
	}
}

// openTurn gets the session ready for the inbox's first input, which is in, or
// just to be detached if there is none. See admit for the output.
func (inv *invocation) openTurn(in *aix.AgentInput) (*wire.Output, error) {
	e := inv.engine
	inv.mu.Lock()
	t, held := &turn{input: in}, inv.lease != nil
	inv.mu.Unlock()

	err := inv.stopCause()
	var joined *wire.Output
	switch {
	case err != nil || held:
	case e.cfg.Store != nil:
		t.SnapshotID = snapid.New(inv.key.Tag)
		a := inv.arrive(t.SnapshotID)
		joined, err = inv.admit(a)
		t.arrivalHead = a.head
	case e.draining.Err() != nil:
		err = e.shuttingDown()
	}

	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.inbox.drop(in) // Under the lock, so that detaching finds the input in one place.
	if inv.over {
		err = inv.stopCause()
	}
	if err != nil || joined != nil {
		return joined, err
	}
	if inv.draft == nil {
		inv.draft = draft.New(inv.sessionID, inv.key.Owner, inv, e.cfg.Kind, inv.at.State)
		inv.traceSession()
	}
	if in == nil {
		return nil, nil
	}
	t.ParentID, t.Index = inv.at.Anchor(), inv.at.Turns
	if e.cfg.Store == nil {
		t.Index = inv.turns
	} else if inv.run != nil {
		t.SnapshotID = inv.run.Turn
	}
	if timeout := e.cfg.TurnTimeout; timeout > 0 {
		t.deadline = time.Now().Add(timeout)
		t.watchdog = time.AfterFunc(timeout+grace, func() { inv.abandon(t, e.timedOut()) })
	}
	t.began, inv.turn = time.Now(), t
	inv.storeFailed.Store(false)
	return nil, nil
}

func (e *Engine) timedOut() error {
	return fault.New(fault.ErrTurnTimeout, "the turn took longer than its limit of %v: %w", e.cfg.TurnTimeout, context.DeadlineExceeded)
}

// play calls the handler and ends the turn. It returns the error that Run should.
func (inv *invocation) play(ctx context.Context, t *turn, handler draft.Handler) error {
	// The context that Run was given need not come from ours.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(inv.ctx, func() { cancel(context.Cause(inv.ctx)) })()
	if !t.deadline.IsZero() {
		var release context.CancelFunc
		ctx, release = context.WithDeadline(ctx, t.deadline)
		defer release()
	}

	var reason *aix.AgentFinishReason
	err := inv.claim(t)
	if err == nil {
		in, _ := wire.CopyInput(t.input) // It was checked on its way in.
		if in.Message != nil {
			inv.draft.Root().AddMessages([]*ai.Message{in.Message})
		}
		err = inv.protect("the turn handler", func() (err error) {
			reason, err = handler(ctx, in, t.Turn)
			return err
		})
		inv.draft.Collect()
	}

	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.turn != t {
		return inv.stopCause() // It was abandoned.
	}
	inv.endTurn(reason, err)
	inv.halted = inv.ctx.Err() != nil && inv.last.err != nil
	if inv.last.reported {
		return nil
	}
	return inv.last.err
}
