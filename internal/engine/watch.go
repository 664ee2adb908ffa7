package engine

import (
	"context"
	"time"

	"github.com/turnloop-go/turnloop/store"
)

// pollEvery is how long a waiter sleeps at most, in case a wake-up was lost.
func (e *Engine) pollEvery() time.Duration {
	if e.wakes.notifier == nil {
		return min(e.cfg.Lease/3, 100*time.Millisecond)
	}
	return min(e.cfg.Lease/3, time.Second)
}

// nextPoll is sooner than usual if the session's lease is about to lapse, or is
// free: then a dead instance's ticket may be about to.
func (e *Engine) nextPoll(view *store.View) time.Duration {
	if view.Lease.Epoch == 0 {
		return min(e.pollEvery(), 250*time.Millisecond)
	}
	return min(e.pollEvery(), view.Lease.Remaining+5*time.Millisecond)
}

// sleep waits for a wake-up, which it reports, or for the delay. It fails if
// the caller's context ends, or until, one of the engine's own, does.
func (e *Engine) sleep(ctx, until context.Context, woken signal, delay time.Duration) (bool, error) {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-woken:
		return true, nil
	case <-timer.C:
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case <-until.Done():
		return false, e.shuttingDown()
	}
}

// poll runs a read that nobody urgently waits for.
func (e *Engine) poll(ctx context.Context, read func() (*session, error)) (*session, error) {
	select {
	case e.polls <- struct{}{}:
		defer func() { <-e.polls }()
		return read()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// watchSession reads a session, and again whenever it may have changed, until
// check says that it is done. Check may change the query, and ask for the next
// read at once. A store that is away for less than a lease does not end the watch.
func (e *Engine) watchSession(ctx context.Context, key store.Key, q *query, check func(*session) (progress, error)) error {
	woken := newSignal()
	defer e.wakes.watch(key.Tag, woken.raise)()
	q.Follow = 3 * e.pollEvery()
	var seen time.Time
	for {
		s, err := e.poll(ctx, func() (*session, error) { return e.read(ctx, key, *q) })
		delay := e.pollEvery()
		if err == nil {
			next, err := check(s)
			if err != nil || next == done {
				return err
			}
			if seen = time.Now(); next == readAgain {
				continue
			}
			delay = e.nextPoll(&s.View)
		} else if !e.isOutage(err, seen) {
			return err
		}
		if _, err := e.sleep(ctx, e.closed, woken, delay); err != nil {
			return err
		}
	}
}

type progress int

const (
	keepWaiting progress = iota
	readAgain
	done
)
