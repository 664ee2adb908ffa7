package engine

import (
	"slices"
	"sync"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

const inboxLimit = 1024

// Inbox holds the inputs that an invocation has yet to run. It is safe for concurrent use.
type Inbox struct {
	mu     sync.Mutex
	inputs []*aix.AgentInput
	closed bool

	changed signal
	detach  chan struct{} // Closed when the caller has asked to detach.
}

// NewInbox returns an empty, open inbox.
func NewInbox() *Inbox { return &Inbox{changed: newSignal(), detach: make(chan struct{})} }

// inboxOf returns a closed inbox with one input.
func inboxOf(in *aix.AgentInput) (*Inbox, error) {
	b := NewInbox()
	defer b.Close()
	return b, b.Put(in)
}

// Put checks an input and adds a copy. It does not wait. One that detaches is the last.
func (b *Inbox) Put(in *aix.AgentInput) error {
	in, err := wire.CopyInput(in)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed:
		return fault.New(core.ErrConnectionClosed, "the connection takes no more inputs")
	case len(b.inputs) >= inboxLimit:
		return fault.New(status.ErrResourceExhausted, "%d inputs already wait on this connection", inboxLimit)
	}
	if !in.Detach || in.Message != nil || in.Resume != nil {
		b.inputs = append(b.inputs, in)
	}
	if in.Detach {
		in.Detach, b.closed = false, true
		close(b.detach)
	}
	b.changed.raise()
	return nil
}

// Close says that no more inputs will come.
func (b *Inbox) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.changed.raise()
}

// peek returns the first input, if there is one, and whether more may come.
func (b *Inbox) peek() (in *aix.AgentInput, open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.inputs) > 0 {
		in = b.inputs[0]
	}
	return in, !b.closed
}

// drop removes what peek returned.
func (b *Inbox) drop(in *aix.AgentInput) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if in != nil {
		b.inputs = slices.Delete(b.inputs, 0, 1)
	}
}

func (b *Inbox) waiting() []*aix.AgentInput {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.inputs)
}

func (b *Inbox) detaching() bool {
	select {
	case <-b.detach:
		return true
	default:
		return false
	}
}
