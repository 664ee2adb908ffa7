package engine

import (
	"context"
	"sync"
	"time"

	"github.com/turnloop-go/turnloop/store"
)

// signal wakes one waiter. Raising it again before that has no further effect.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// lower reports whether it was raised.
func (s signal) lower() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}

// wakes shares one listener of the store among all of an engine's watchers.
type wakes struct {
	notifier store.Notifier // Nil if the store has none; then everyone polls.
	once     sync.Once
	stop     func()

	mu       sync.Mutex
	watchers map[string]map[*watcher]struct{}
}

type watcher struct{ wake func() }

// watch calls wake, which must not block, when the topic may have changed.
func (w *wakes) watch(topic string, wake func()) (unwatch func()) {
	w.once.Do(func() {
		if w.notifier != nil {
			w.stop = sync.OnceFunc(w.notifier.Listen(w.dispatch))
		}
	})
	me := &watcher{wake}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watchers == nil {
		w.watchers = map[string]map[*watcher]struct{}{}
	}
	if w.watchers[topic] == nil {
		w.watchers[topic] = map[*watcher]struct{}{}
	}
	w.watchers[topic][me] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.watchers[topic], me); len(w.watchers[topic]) == 0 {
			delete(w.watchers, topic)
		}
	}
}

func (w *wakes) dispatch(topic string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for one := range w.watchers[topic] {
		one.wake()
	}
	if topic == "" {
		for _, all := range w.watchers {
			for one := range all {
				one.wake()
			}
		}
	}
}

// close stops listening for good.
func (w *wakes) close() {
	w.once.Do(func() {})
	if w.stop != nil {
		w.stop()
	}
}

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
