package engine

import (
	"context"
	"sync"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

const (
	// feedDelay is how long chunks gather before they are written as one event.
	feedDelay = 10 * time.Millisecond
	// feedBytes is how much of a turn's stream is kept. Followers get no chunks
	// past it, but still get the result.
	feedBytes = 8 << 20
)

// feed writes a stream to the store, where any instance can follow it. An event
// is a batch of chunks, a line of JSON each, and has the number of the last.
type feed struct {
	lease *lease

	mu     sync.Mutex
	seq    int    // Of the last chunk.
	kept   int    // The number of the last chunk that was within feedBytes.
	bytes  int    // Of all chunks so far.
	batch  []byte // The chunks up to kept that the store has not confirmed.
	line   []byte // Room for the JSON of one chunk.
	timer  *time.Timer
	closed bool
}

// record starts writing the invocation's stream to the store.
func (inv *invocation) record() {
	inv.streamMu.Lock()
	defer inv.streamMu.Unlock()
	if inv.feed == nil {
		inv.feed = &feed{lease: inv.lease}
	}
}

// lastEvent stops writing the stream, and returns what is left of it.
func (inv *invocation) lastEvent() store.Event {
	inv.streamMu.Lock()
	f := inv.feed
	inv.streamMu.Unlock()
	if f == nil {
		return store.Event{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed = true; f.timer != nil {
		f.timer.Stop()
	}
	return f.unconfirmed()
}

func (f *feed) add(chunk *aix.AgentStreamChunk) wire.Cursor {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seq++
	f.line, _ = wire.AppendChunk(f.line[:0], chunk) // Its parts have been through the codec.
	if f.bytes += len(f.line) + 1; f.bytes <= feedBytes && !f.closed {
		f.batch, f.kept = append(append(f.batch, f.line...), '\n'), f.seq
		if f.timer == nil {
			f.timer = time.AfterFunc(feedDelay, f.flush)
		}
	}
	return wire.Cursor{Attempt: f.lease.epoch, Seq: f.seq}
}

func (f *feed) unconfirmed() store.Event {
	if len(f.batch) == 0 {
		return store.Event{}
	}
	return store.Event{Seq: f.kept, Data: string(f.batch)}
}

// flush keeps a batch until the store confirms it. Batches may then overlap,
// and followers skip the chunks that they have.
func (f *feed) flush() {
	f.mu.Lock()
	event := f.unconfirmed()
	f.mu.Unlock()
	l := f.lease
	err := l.write(context.Background(), store.Change{Token: l.token, Event: event, EventTTL: l.engine.cfg.StreamTTL})

	f.mu.Lock()
	defer f.mu.Unlock()
	delay := l.engine.pollEvery()
	if err == nil {
		f.batch, delay = f.batch[:copy(f.batch, f.batch[len(event.Data):])], feedDelay
	}
	if f.timer = nil; len(f.batch) > 0 && !f.closed {
		f.timer = time.AfterFunc(delay, f.flush)
	}
}
