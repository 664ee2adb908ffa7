package localstore

import (
	"slices"
	"sync"
)

type listener struct{ wake func(topic string) }

// listeners fans wake-ups out on the caller's goroutine. It holds no lock while
// it does, so a listener may take locks of its own, or stop.
type listeners struct {
	mu  sync.Mutex
	all []*listener // replaced, never changed
}

func (l *listeners) add(wake func(topic string)) (stop func()) {
	added := &listener{wake}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(slices.Clip(l.all), added)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.all = slices.DeleteFunc(slices.Clone(l.all), func(each *listener) bool { return each == added })
	}
}

func (l *listeners) wake(topics ...string) {
	if len(topics) == 0 {
		return
	}
	l.mu.Lock()
	all := l.all
	l.mu.Unlock()
	for _, each := range all {
		for _, topic := range topics {
			each.wake(topic)
		}
	}
}
