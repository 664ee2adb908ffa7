package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"go.opentelemetry.io/otel/metric"

	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/journal"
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

// now is in the precision of a record, so that warm and cold reads agree.
func (e *Engine) now() time.Time { return e.cfg.Clock().UTC().Truncate(time.Microsecond) }

// Logger returns the agent's logger.
func (e *Engine) Logger() *slog.Logger {
	return cmp.Or(e.cfg.Logger, slog.Default()).With("agent", e.cfg.Name)
}
