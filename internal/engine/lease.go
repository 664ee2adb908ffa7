package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/store"
)

const (
	firstRetry = 20 * time.Millisecond
	// retryFor is how long a commit is repeated while its outcome is unknown.
	retryFor = 3 * time.Second
)

// lease is one bid for a session: first perhaps a ticket, then the lease. It
// runs on timers, so a short turn starts no goroutine and renews nothing.
type lease struct {
	engine  *Engine
	key     store.Key
	token   string
	woken   signal // Raised if a wake-up came after the last request was sent.
	unwatch func()
	counted sync.Once

	epoch int64
	len   int // Of the log, which only the holder changes.

	mu        sync.Mutex
	confirmed time.Time   // When the last request that the store granted was sent.
	stop      func(error) // Told when the lease is lost, or its holder should stop.
	renewal   *time.Timer
	expiry    *time.Timer
	releasing bool // A renewal that fails now may just have come too late.
	ended     bool
}

func (e *Engine) newLease(key store.Key) *lease {
	l := &lease{engine: e, key: key, token: rand.Text(), woken: newSignal()}
	l.unwatch = e.wakes.watch(l.token, l.wake)
	return l
}

func (l *lease) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.woken.raise()
	if l.renewal != nil && !l.ended {
		l.renewal.Reset(0)
	}
}

// bid asks for the lease once.
func (l *lease) bid(ctx context.Context, bid store.Bid, q query) (*session, error) {
	bid.Token, bid.TTL, bid.Query = l.token, l.engine.cfg.Lease, q.build()
	l.woken.lower()
	l.confirmed = time.Now()
	view, err := l.engine.cfg.Store.Acquire(ctx, l.key, bid)
	l.epoch, l.len = view.Lease.Epoch, view.Len
	return q.parse(l.key, view, err)
}

// keep renews a granted lease until it ends. It times the lease's loss here,
// since a request to the store can hang for longer than a lease.
func (l *lease) keep(stop func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stop = stop
	ttl := l.engine.cfg.Lease
	left := ttl - time.Since(l.confirmed)
	l.renewal = time.AfterFunc(l.unlessWoken(left-ttl*2/3), l.renew)
	l.expiry = time.AfterFunc(left, func() {
		stop(l.lost(fmt.Errorf("%w: it could not be renewed within %v", store.ErrLeaseLost, ttl)))
	})
}

func (l *lease) renew() {
	l.woken.lower()
	ttl, sent := l.engine.cfg.Lease, time.Now()
	ctx, cancel := context.WithTimeout(l.engine.closed, ttl)
	defer cancel()
	stopped, err := l.engine.cfg.Store.Renew(ctx, l.key, l.token, ttl)

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.ended:
	case err == nil:
		if sent.After(l.confirmed) {
			l.confirmed = sent
			l.expiry.Reset(ttl - time.Since(sent))
		}
		l.renewal.Reset(l.unlessWoken(ttl / 3))
		if stopped {
			l.stop(stopRequested())
		}
	case errors.Is(err, store.ErrUnavailable):
		l.renewal.Reset(ttl / 10)
	case !l.releasing:
		l.stop(l.lost(err))
	}
}

// lost words an error of the store, and counts the lease's loss if it is that.
func (l *lease) lost(err error) error {
	if errors.Is(err, store.ErrLeaseLost) {
		l.counted.Do(func() { l.engine.metrics.count(l.engine.metrics.lostLeases) })
	}
	return fault.Store(err)
}

func (l *lease) unlessWoken(delay time.Duration) time.Duration {
	if l.woken.lower() {
		return 0
	}
	return delay
}

// commit applies a change, repeating it while the outcome is unknown and ctx
// lasts. A change that the store has begun is never cut short by ctx.
func (l *lease) commit(ctx context.Context, change store.Change) error {
	change.Token = l.token
	if change.Release {
		l.mu.Lock()
		l.releasing = true
		l.mu.Unlock()
	}
	began := time.Now()
	for delay, doubt := firstRetry, false; ; delay, doubt = 2*delay, true {
		err := l.write(ctx, change)
		switch {
		case err == nil:
			if len(change.Records) > 0 {
				l.len = change.At + len(change.Records)
			}
			if change.Release {
				l.end()
			}
			return nil
		case !isDoubtful(err) && (!doubt || !errors.Is(err, store.ErrRefused)):
			return l.lost(err)
		}
		if time.Since(began)+delay < min(retryFor, l.engine.cfg.Lease) {
			if _, stopped := l.engine.sleep(ctx, l.engine.closed, nil, delay); stopped == nil {
				continue
			}
		}
		return outcomeUnknown(err)
	}
}

func (l *lease) write(ctx context.Context, change store.Change) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.engine.cfg.Lease)
	defer cancel()
	return l.engine.cfg.Store.Commit(ctx, l.key, change)
}

// isDoubtful reports that a commit may have been applied in spite of its error.
func isDoubtful(err error) bool {
	for _, certain := range []error{store.ErrLeaseLost, store.ErrConflict, store.ErrRefused, store.ErrDataMissing, store.ErrCorrupt, store.ErrNewerFormat} {
		if errors.Is(err, certain) {
			return false
		}
	}
	return true
}

func outcomeUnknown(cause error) error {
	return fault.Caused(fault.ErrOutcomeUnknown, cause,
		"the store did not confirm the turn, so its outcome is unknown: read the session's head, or send again with the same key")
}

// end stops keeping the lease, and reports whether this call did that.
func (l *lease) end() bool {
	l.unwatch()
	l.mu.Lock()
	defer l.mu.Unlock()
	was := l.ended
	l.ended = true
	if l.renewal != nil {
		l.renewal.Stop()
		l.expiry.Stop()
	}
	return !was
}

// release gives up the lease or the ticket.
func (l *lease) release() {
	if l.end() {
		l.tryRelease(time.Now().Add(l.engine.cfg.Lease), firstRetry)
	}
}

// releaseLater is for when the store has just failed, and may be slow to fail again.
func (l *lease) releaseLater() {
	if l.end() {
		time.AfterFunc(0, func() { l.tryRelease(time.Now().Add(l.engine.cfg.Lease), firstRetry) })
	}
}

// tryRelease goes on trying until the lease would lapse anyway, so that the
// session works again as soon as the store does.
func (l *lease) tryRelease(until time.Time, delay time.Duration) {
	if l.engine.closed.Err() != nil {
		return
	}
	ctx, cancel := context.WithDeadline(l.engine.closed, until)
	defer cancel()
	if err := l.engine.cfg.Store.Release(ctx, l.key, l.token); errors.Is(err, store.ErrUnavailable) && time.Until(until) > delay {
		time.AfterFunc(delay, func() { l.tryRelease(until, min(2*delay, time.Second)) })
	}
}
