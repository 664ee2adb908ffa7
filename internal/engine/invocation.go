package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core"

	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// grace is how long a stopped handler has to return what it has. After that,
// the turn ends without it.
const grace = 250 * time.Millisecond

// lastWrite is how long a stopped invocation's caller then waits for the store.
const lastWrite = time.Second

// invocation is one run of the agent function: a send, an open connection, or a
// detached run that was taken over. It is the draft's host.
type invocation struct {
	engine *Engine
	req    *wire.Request
	key    store.Key
	inbox  *Inbox
	out    *outbox
	edit   Visitor // Runs in place of the agent function, if it is set.

	ctx     context.Context //nolint:containedctx // It lasts as long as the invocation.
	caller  context.Context //nolint:containedctx // Only for its cause.
	stop    context.CancelCauseFunc
	unbind  func() bool // Keeps the caller's context from stopping it.
	unwatch func() bool // Calls off the watchdog.
	running atomic.Bool // Run has been called, and has not returned.
	// storeFailed says that a call to our own store failed in this turn. A handler's
	// error may look the same, if it came from another agent.
	storeFailed atomic.Bool

	streamMu sync.Mutex // Keeps chunks in the order of their numbers.
	feed     *feed      // Nil unless the stream can be resumed.

	// mu guards the rest, and is held across a commit: whoever ends the
	// invocation knows how the last commit went.
	mu        sync.Mutex
	sessionID string
	pinned    string         // The snapshot to continue; "" follows the head.
	at        *journal.Point // The last good snapshot; nil before the first turn.
	draft     *draft.Draft
	lease     *lease // Nil between turns.
	turn      *turn  // Nil between turns.
	last      ending // How the last turn ended.
	turns     int    // How many have ended.
	call      *call  // Nil unless the send has a key.
	run       *run   // Nil unless it has detached.
	halted    bool   // Run has reported that the invocation was stopped.
	over      bool
}

// start counts the invocation as active, and starts its goroutine.
func (inv *invocation) start(caller context.Context) error {
	if err := inv.bind(caller); err != nil {
		return err
	}
	go inv.work(inv.begin)
	return nil
}

func (inv *invocation) bind(caller context.Context) error {
	parent := caller
	if inv.req.Input == nil || inv.req.Input.Detach || inv.req.Outlive {
		parent = context.WithoutCancel(caller) // It may go on without the caller.
	}
	inv.caller = caller
	inv.ctx, inv.stop = context.WithCancelCause(core.WithFlowContext(parent, inv.engine.cfg.Name))
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if err := inv.engine.enlist(inv); err != nil {
		inv.stop(err)
		return err
	}
	inv.unbind = context.AfterFunc(caller, func() { inv.stop(callerGone(caller)) })
	inv.unwatch = context.AfterFunc(inv.ctx, func() { time.AfterFunc(grace, func() { inv.abandon(nil, inv.stopCause()) }) })
	return nil
}

// serve passes chunks to the caller until there is an outcome.
func (inv *invocation) serve(caller context.Context, emit wire.Emit) (*wire.Output, error) {
	returned := false
	defer func() {
		if !returned { // The caller's own code panicked or exited.
			inv.leave(errors.New("the caller stopped reading"))
		}
	}()
	output, err := inv.relay(caller, emit)
	returned = true
	return output, err
}

func (inv *invocation) relay(caller context.Context, emit wire.Emit) (*wire.Output, error) {
	detach := inv.inbox.detach
	var gone <-chan struct{}
	if inv.req.Outlive {
		gone = caller.Done()
	}
	var events []wire.Event
	for closed := false; !closed; {
		select {
		case <-inv.out.changed:
		case <-detach:
			detach = nil
			inv.detachIfAsked()
		case <-gone:
			inv.leave(caller.Err())
			return nil, callerGone(caller)
		}
		events, closed = inv.out.take(events)
		for i, event := range events {
			event.More = closed || i+1 < len(events)
			if err := emit(event); err != nil {
				if inv.leave(err); inv.req.Outlive {
					return nil, err
				}
				break
			}
		}
	}
	return inv.out.output, inv.out.err
}

// leave is the caller giving up. That stops the invocation, unless it has been
// cut loose from the caller.
func (inv *invocation) leave(cause error) {
	if inv.unbind() {
		inv.stop(fault.Caused(fault.ErrStopped, errors.Join(context.Canceled, cause), "the caller stopped the turn"))
	}
	inv.out.mute()
}

// stopCause says why the invocation was stopped, or is nil.
func (inv *invocation) stopCause() error {
	cause := context.Cause(inv.ctx)
	if cause != nil && errors.Is(context.Cause(inv.caller), cause) {
		return callerGone(inv.caller)
	}
	return cause
}

var errExited = errors.New("the agent's goroutine exited without returning")

// work runs the agent function, if begin says that there is anything to do.
func (inv *invocation) work(begin func() (proceed bool)) {
	growStack(0)
	var result *aix.AgentResult
	err := errExited
	defer func() { inv.finish(result, err) }()
	if !begin() {
		err = nil
		return
	}
	root := inv.draft.Root()
	err = inv.protect("the agent function", func() (err error) {
		if inv.edit != nil {
			return inv.edit(root.Context(inv.ctx), root)
		}
		result, err = inv.engine.cfg.Func(root.Context(inv.ctx), root)
		return err
	})
	if err == nil {
		err = inv.saveUnplayed(result)
	}
}

// growStack makes room for a turn while the stack is still shallow. Doubling it
// from deep inside the store's client would cost a tenth of the turn.
//
//go:noinline
func growStack(i int) byte {
	var room [12 << 10]byte
	return room[i]
}

// begin waits for the first input and the session. A send that gets no further
// is refused with an error, rather than failed.
func (inv *invocation) begin() bool {
	in, err := inv.nextInput(inv.ctx)
	var joined *wire.Output
	if err == nil {
		joined, err = inv.openTurn(in)
	}
	if err != nil || joined != nil {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.concludeUnstarted(joined, err)
		return false
	}
	inv.detachIfAsked()
	return (in != nil || inv.inbox.detaching()) && inv.ctx.Err() == nil
}

// abandon ends the invocation without its goroutine. If t is not nil, it does so
// only while that turn is running.
func (inv *invocation) abandon(t *turn, cause error) {
	// A commit that hangs holds the lock, and must not hold the caller for good.
	giveUp := time.AfterFunc(lastWrite, func() { inv.out.close(nil, outcomeUnknown(cause)) })
	defer giveUp.Stop()
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if t != nil && t != inv.turn {
		return
	}
	inv.stop(cause)
	if inv.draft == nil {
		inv.concludeUnstarted(nil, cause)
	} else {
		inv.finishLocked(nil, cause)
	}
}

// Emit implements draft.Host.
func (inv *invocation) Emit(ctx context.Context, chunk *aix.AgentStreamChunk) error {
	inv.out.waitForRoom(ctx, inv.ctx)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := context.Cause(inv.ctx); err != nil {
		return err
	}
	inv.publish(chunk)
	return nil
}

// publish never waits.
func (inv *invocation) publish(chunk *aix.AgentStreamChunk) {
	inv.streamMu.Lock()
	defer inv.streamMu.Unlock()
	event := wire.Event{Chunk: chunk}
	if inv.feed != nil {
		event.Cursor = inv.feed.add(chunk)
	}
	if !inv.inbox.detaching() {
		inv.out.push(event)
	}
}

// Streaming implements draft.Host.
func (inv *invocation) Streaming() bool {
	inv.streamMu.Lock()
	defer inv.streamMu.Unlock()
	return inv.feed != nil || inv.out.isListening()
}

// Now implements draft.Host.
func (inv *invocation) Now() time.Time { return inv.engine.cfg.Clock() }

// Discarded implements draft.Host.
func (inv *invocation) Discarded() {
	inv.log().Warn("discarded a write to a session whose invocation had ended")
}

// log may be used once the invocation has a draft.
func (inv *invocation) log() *slog.Logger {
	return inv.engine.Logger().With("session", inv.draft.SessionID)
}
