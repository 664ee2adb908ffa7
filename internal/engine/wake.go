package engine

import (
	"sync"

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
