package engine

import (
	"context"
	"sync"

	"github.com/turnloop-go/turnloop/internal/wire"
)

// outboxRoom is how many chunks a handler may be ahead of its caller.
const outboxRoom = 32

// outbox carries chunks, and then one outcome, to the caller's goroutine.
type outbox struct {
	mu        sync.Mutex
	listening bool
	events    []wire.Event
	room      chan struct{} // Closed to wake the senders that wait; nil if none do.
	closed    bool
	output    *wire.Output
	err       error

	changed signal
}

func newOutbox(listening bool) *outbox { return &outbox{listening: listening, changed: newSignal()} }

func (o *outbox) isListening() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.listening
}

// waitForRoom returns early if either context ends.
func (o *outbox) waitForRoom(a, b context.Context) {
	o.mu.Lock()
	if !o.listening || len(o.events) < outboxRoom {
		o.mu.Unlock()
		return
	}
	if o.room == nil {
		o.room = make(chan struct{})
	}
	room := o.room
	o.mu.Unlock()
	select {
	case <-room:
	case <-a.Done():
	case <-b.Done():
	}
}

// push never waits.
func (o *outbox) push(event wire.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.listening {
		o.events = append(o.events, event)
		o.changed.raise()
	}
}

// close sets the outcome. Only the first call counts.
func (o *outbox) close(output *wire.Output, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.closed, o.listening, o.output, o.err = true, false, output, err
		o.makeRoom()
		o.changed.raise()
	}
}

// mute drops all chunks from now on.
func (o *outbox) mute() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.listening, o.events = false, nil
	o.makeRoom()
}

// take swaps the waiting chunks for an empty buffer. Once closed is true, these
// are the last, and the outcome can be read.
func (o *outbox) take(spare []wire.Event) (events []wire.Event, closed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	events, o.events = o.events, spare[:0]
	o.makeRoom()
	return events, o.closed
}

func (o *outbox) makeRoom() {
	if o.room != nil {
		close(o.room)
		o.room = nil
	}
}
