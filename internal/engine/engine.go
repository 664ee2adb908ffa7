package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"
	"github.com/google/uuid"
	"go.opentelemetry.io/otel/metric"

	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// Config defines an agent. The runtime package documents and checks it.
type Config struct {
	Name  string
	Func  func(ctx context.Context, root *draft.View) (*aix.AgentResult, error)
	Kind  *draft.Kind
	Store store.Store // Nil if the caller holds the state.

	Owner  func(context.Context) (string, error)
	Clock  func() time.Time
	Logger *slog.Logger         // Nil for slog's default.
	Meters metric.MeterProvider // Nil for the global one.

	Lease       time.Duration
	TurnTimeout time.Duration // Zero for none.
	CacheBytes  int
	StateBytes  int

	Busy       wire.Busy
	QueueLimit int
	QueueWait  time.Duration
	HeadOnly   bool

	KeyTTL    time.Duration
	StreamTTL time.Duration
	IdleTTL   time.Duration // Zero to keep sessions for good.
	Takeovers int
}

// Engine is one instance of an agent.
type Engine struct {
	cfg     Config
	cache   *journal.Cache
	metrics *metrics
	wakes   wakes
	// polls admits a few polling reads at a time, so that thousands of waiters
	// leave the store's connections to commits and renewals.
	polls chan struct{}

	draining context.Context //nolint:containedctx // Done once Shutdown has begun.
	drain    context.CancelFunc
	closed   context.Context //nolint:containedctx // Done once the last turn has ended, too.
	close    context.CancelFunc

	mu     sync.Mutex
	active map[*invocation]struct{}
	busy   sync.WaitGroup // The active invocations, and the search for runs to take over.
}

var _ wire.Endpoint = (*Engine)(nil)

// New starts an engine. It runs no goroutine until its first turn, unless it takes over runs.
func New(cfg Config) *Engine {
	e := &Engine{cfg: cfg, cache: journal.NewCache(cfg.CacheBytes), polls: make(chan struct{}, 4), active: map[*invocation]struct{}{}}
	e.metrics = newMetrics(cfg.Meters, cfg.Name)
	e.wakes.notifier, _ = cfg.Store.(store.Notifier)
	e.draining, e.drain = context.WithCancel(context.Background())
	e.closed, e.close = context.WithCancel(context.Background())
	if cfg.Takeovers > 0 {
		e.busy.Go(e.sweep)
	}
	return e
}

// Invoke runs one turn.
func (e *Engine) Invoke(ctx context.Context, req *wire.Request, emit wire.Emit) (*wire.Output, error) {
	inbox, err := inboxOf(req.Input)
	if err != nil {
		return nil, err
	}
	return e.Converse(ctx, req, inbox, emit)
}

// Serializes implements wire.Endpoint.
func (e *Engine) Serializes() bool { return e.cfg.Store != nil }

// Converse runs a turn for each input of the inbox, until that is closed.
func (e *Engine) Converse(ctx context.Context, req *wire.Request, inbox *Inbox, emit wire.Emit) (*wire.Output, error) {
	inv := &invocation{engine: e, req: req, inbox: inbox, out: newOutbox(emit != nil)}
	return inv.invoke(ctx, emit)
}

func (inv *invocation) invoke(ctx context.Context, emit wire.Emit) (*wire.Output, error) {
	return inv.engine.traceInvocation(ctx, inv.req, func(ctx context.Context) (*wire.Output, error) {
		if err := inv.prepare(ctx); err != nil {
			return nil, err
		}
		if err := inv.start(ctx); err != nil {
			return nil, err
		}
		return inv.serve(ctx, emit)
	})
}

// prepare checks the request, and works out which session it is for.
func (inv *invocation) prepare(ctx context.Context) (err error) {
	e, init := inv.engine, inv.req.Init
	if err := cmp.Or(context.Cause(ctx), inv.req.Busy.Check(), e.checkInput(inv.req.Input)); err != nil {
		return err
	}
	if init.State != nil && (init.SessionID != "" || init.SnapshotID != "") {
		return fault.New(fault.ErrInvalidInput, "send a state or an ID, not both: a state carries its own sessionId")
	}
	if e.cfg.Store == nil {
		return inv.prepareHeld(ctx)
	}
	if init.State != nil {
		return fault.New(status.ErrFailedPrecondition, "Cannot send 'state' to agent %q, which has a store: send a sessionId or a snapshotId instead", e.cfg.Name)
	}
	inv.sessionID, inv.pinned = init.SessionID, init.SnapshotID
	if inv.req.Key != "" {
		if inv.call, err = newCall(inv.req); err != nil {
			return err
		}
	}
	switch {
	case inv.sessionID != "" || inv.pinned != "":
	case inv.call != nil:
		inv.sessionID = wire.SessionOf(inv.req.Key)
	default:
		inv.sessionID = uuid.NewString()
	}
	inv.key, err = e.locate(ctx, inv.sessionID, inv.pinned)
	return err
}

// prepareHeld starts from the state that the caller sent.
func (inv *invocation) prepareHeld(ctx context.Context) (err error) {
	e, init := inv.engine, inv.req.Init
	for field, id := range map[string]string{"sessionId": init.SessionID, "snapshotId": init.SnapshotID} {
		if id != "" {
			return fault.New(fault.ErrNoStore, "Cannot use '%s' with agent %q, which has no store: send the state instead", field, e.cfg.Name)
		}
	}
	if inv.req.Key != "" {
		return fault.New(fault.ErrNoStore, "agent %q has no store, so it cannot remember a key", e.cfg.Name)
	}
	var held state.State
	if init.State != nil {
		inv.sessionID = init.State.SessionID
		if held, err = state.FromHeld(init.State); err != nil {
			return fault.New(fault.ErrInvalidInput, "invalid state: %w", err)
		}
	}
	if inv.sessionID == "" {
		inv.sessionID = uuid.NewString()
	}
	if err := cmp.Or(wire.CheckID("session ID", inv.sessionID), e.checkSize(held, state.State{}), e.cfg.Kind.Check(held.Custom)); err != nil {
		return err
	}
	inv.at = journal.Origin(held)
	inv.key.Owner, err = e.owner(ctx)
	return err
}

// locate returns the key of the caller's session, given either ID or both.
func (e *Engine) locate(ctx context.Context, sessionID, snapshotID string) (key store.Key, err error) {
	if e.cfg.Store == nil {
		return key, fault.New(fault.ErrNoStore, "agent %q has no store, so it has no snapshots", e.cfg.Name)
	}
	key.Agent = e.cfg.Name
	if key.Owner, err = e.owner(ctx); err != nil {
		return key, err
	}
	if sessionID != "" || snapshotID == "" {
		if err := wire.CheckID("session ID", sessionID); err != nil {
			return key, err
		}
		key.Tag = snapid.Tag(sessionID)
	}
	if snapshotID == "" {
		return key, nil
	}
	if err := wire.CheckID("snapshot ID", snapshotID); err != nil {
		return key, err
	}
	tag, ok := snapid.TagOf(snapshotID)
	if !ok {
		return key, snapshotNotFound(snapshotID)
	}
	foreign := key.Tag != "" && key.Tag != tag
	if key.Tag = tag; foreign {
		return key, e.refuseForeign(ctx, key, sessionID, snapshotID)
	}
	return key, nil
}

// refuseForeign tells a snapshot of another of the caller's sessions from one
// that the caller does not have.
func (e *Engine) refuseForeign(ctx context.Context, key store.Key, sessionID, snapshotID string) error {
	s, err := e.read(ctx, key, query{snapshotID: snapshotID})
	if err != nil {
		return err
	}
	if s.snapshot == "" {
		return snapshotNotFound(snapshotID)
	}
	return fault.New(fault.ErrInvalidID, "snapshot %q does not belong to session %q", snapshotID, sessionID)
}

func (e *Engine) owner(ctx context.Context) (string, error) {
	if e.cfg.Owner == nil {
		return "", nil
	}
	owner, err := e.cfg.Owner(ctx)
	if err != nil {
		return "", unauthenticated(err)
	}
	if owner == "" {
		return "", fault.New(status.ErrUnauthenticated, "agent %q needs to know its caller, and the request names nobody", e.cfg.Name)
	}
	return owner, wire.CheckID("owner", owner)
}

// now is in the precision of a record, so that warm and cold reads agree.
func (e *Engine) now() time.Time { return e.cfg.Clock().UTC().Truncate(time.Microsecond) }

// Logger returns the agent's logger.
func (e *Engine) Logger() *slog.Logger {
	return cmp.Or(e.cfg.Logger, slog.Default()).With("agent", e.cfg.Name)
}
