package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/turnloop-go/turnloop/internal/backoff"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/ledger"
	"github.com/turnloop-go/turnloop/internal/wakeup"
	"github.com/turnloop-go/turnloop/store"
)

var retries = backoff.Policy{Min: 20 * time.Millisecond, Max: time.Second}

// Lease is one bid for a session: first perhaps a ticket in its queue, then the
// lease itself. It runs on timers, so a short turn starts no goroutine and renews
// nothing. It is safe for concurrent use once it is granted.
type Lease struct {
	keeper  *Keeper
	key     store.Key
	token   string
	epoch   int64         // Set by the bid that was granted.
	woken   wakeup.Signal // Raised if a wake-up came after the last request was sent.
	unwatch func()
	counted sync.Once // Counts the lease's loss.

	mu        sync.Mutex  // Guards the rest. It is never held across a call to the store.
	length    int         // Of the log, which only the holder changes.
	confirmed time.Time   // When the last request that the store granted was sent.
	stop      func(error) // Set by Keep, as the two timers are.
	renewal   *time.Timer
	expiry    *time.Timer
	failing   bool // The last bid or commit failed, so the store may be slow to answer.
	releasing bool // A commit is releasing the lease, so a failed renewal is no loss.
	revoked   bool // The store has refused a renewal.
	loading   bool // KeepAfter is running, and is told of a loss through revoked.
	ended     bool
}

func (k *Keeper) newLease(key store.Key) *Lease {
	l := &Lease{keeper: k, key: key, token: rand.Text(), woken: wakeup.NewSignal()}
	l.unwatch = k.Wakeups.Watch(l.token, l.wake)
	return l
}

// Epoch tells this lease from the session's others.
func (l *Lease) Epoch() int64 { return l.epoch }

// Length is how many records the session's log has.
func (l *Lease) Length() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.length
}

// wake makes a waiter bid, or a holder renew, at once. That is how a holder learns of an abort.
func (l *Lease) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.woken.Raise()
	if l.renewal != nil && !l.ended {
		l.renewal.Reset(0)
	}
}

// bid asks for the lease once. Until it is granted, only the waiter's goroutine
// touches the fields that this sets.
func (l *Lease) bid(ctx context.Context, bid store.Bid, q ledger.Query) (*ledger.Session, error) {
	bid.Token, bid.TTL = l.token, l.keeper.TTL
	l.woken.Lower()
	l.confirmed = time.Now()
	return l.keeper.Ledger.ReadWith(l.key, q, func(q store.Query) (store.View, error) {
		bid.Query = q
		view, err := l.keeper.Ledger.Store.Acquire(ctx, l.key, bid)
		l.epoch, l.length, l.failing = view.Lease.Epoch, view.Len, errors.Is(err, store.ErrUnavailable)
		if err == nil {
			l.keeper.noteDelay(time.Since(l.confirmed))
		}
		return view, err
	})
}

// Keep renews a granted lease until it ends. It calls stop, which must not block,
// when the lease is lost or its holder is asked to stop. The loss is timed here,
// since a request to the store can hang for longer than a lease.
func (l *Lease) Keep(stop func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stop = stop
	ttl := l.keeper.TTL
	left := ttl - time.Since(l.confirmed)
	l.renewal = time.AfterFunc(l.unlessWoken(left-ttl*2/3), l.renew)
	l.expiry = time.AfterFunc(left, func() { stop(l.lapsed()) })
}

// Check fails unless the lease is still good, as far as this instance can tell.
// It reads the clock, since a process that was frozen may not have run its timers yet.
func (l *Lease) Check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.revoked || time.Since(l.confirmed) >= l.keeper.TTL {
		return l.lapsed()
	}
	return nil
}

func (l *Lease) lapsed() error {
	return l.lost(fmt.Errorf("%w: it could not be renewed within %v", store.ErrLeaseLost, l.keeper.TTL))
}

func (l *Lease) renew() {
	l.woken.Lower()
	ttl, sent := l.keeper.TTL, time.Now()
	ctx, cancel := context.WithTimeout(l.keeper.Closed, ttl)
	defer cancel()
	stopped, err := l.keeper.Ledger.Store.Renew(ctx, l.key, l.token, ttl)

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.ended:
	case err == nil:
		l.keeper.noteDelay(time.Since(l.confirmed) - ttl/3)
		if sent.After(l.confirmed) {
			l.confirmed = sent
			l.expiry.Reset(ttl - time.Since(sent))
		}
		l.renewal.Reset(l.unlessWoken(ttl / 3))
		if stopped {
			l.stop(fault.StopRequested())
		}
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, context.DeadlineExceeded): // The expiry timer reports a loss.
		l.renewal.Reset(ttl / 10)
	case l.loading && errors.Is(err, store.ErrLeaseLost):
		l.revoked = true
	case !l.releasing:
		l.revoked = true
		l.stop(l.lost(err))
	}
}

// lost words an error of the store, and counts the lease's loss if it is that.
func (l *Lease) lost(err error) error {
	if errors.Is(err, store.ErrLeaseLost) {
		l.counted.Do(l.keeper.OnLost)
	}
	return fault.Store(err)
}

func (l *Lease) unlessWoken(delay time.Duration) time.Duration {
	if l.woken.Lower() {
		return 0
	}
	return delay
}

// Release gives up the lease or the ticket, unless that has been done. If the
// store has just failed, Release does not wait for it.
func (l *Lease) Release() {
	ended, failing := l.end()
	until := time.Now().Add(l.keeper.TTL)
	switch {
	case !ended:
	case failing:
		go l.tryRelease(until, 0)
	default:
		l.tryRelease(until, 0)
	}
}

// end stops keeping the lease. Ended is true for the one call that did so.
func (l *Lease) end() (ended, failing bool) {
	l.unwatch()
	l.mu.Lock()
	defer l.mu.Unlock()
	ended, l.ended = !l.ended, true
	if l.renewal != nil {
		l.renewal.Stop()
		l.expiry.Stop()
	}
	return ended, l.failing
}

// tryRelease goes on trying until the lease would lapse anyway, so that the
// session works again as soon as the store does.
func (l *Lease) tryRelease(until time.Time, retry int) {
	if l.keeper.Closed.Err() != nil {
		return
	}
	ctx, cancel := context.WithDeadline(l.keeper.Closed, until)
	defer cancel()
	err := l.keeper.Ledger.Store.Release(ctx, l.key, l.token)
	if delay := retries.Delay(retry); errors.Is(err, store.ErrUnavailable) && time.Until(until) > delay {
		time.AfterFunc(delay, func() { l.tryRelease(until, retry+1) })
	}
}
