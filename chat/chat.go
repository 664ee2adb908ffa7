package chat

import (
	"context"
	"reflect"
	"sync"

	"github.com/firebase/genkit/go/core/api"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/httpclient"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// Chat is a conversation with an agent whose custom state is an S. It is safe
// for concurrent use: its sends run one after another, and none is lost.
type Chat[S any] struct {
	endpoint wire.Endpoint
	invalid  error // A bad option, which every call reports.
	// sending is held by a send whose reply the next one depends on.
	sending chan struct{}

	mu    sync.Mutex
	at    position
	keyed map[string]bool // The snapshots of a pinned chat's keyed replies.
}

// position is what the next turn continues.
type position struct {
	sessionID  string
	snapshotID string
	pinned     bool        // It continues snapshotID, rather than the session's head.
	held       *state.Wire // Never changed in place.
}

// New returns a chat with an agent in this process: turnloop's, or Genkit's own.
// Without options it starts a new session. It reads nothing yet, so a bad option
// is reported by the first call.
func New[S any](agent api.BidiAction, opts ...Option) *Chat[S] {
	cfg := configure(opts)
	if cfg.remote.HTTP != nil || cfg.remote.Headers != nil || cfg.remote.Retries.Attempts != 0 {
		cfg.fail(fault.New(ErrInvalidInput, "an HTTP client, headers and retries are for chat.Remote: an agent in this process gets the call's context"))
	}
	var endpoint wire.Endpoint
	if v := reflect.ValueOf(agent); agent == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		cfg.fail(fault.New(ErrInvalidInput, "chat.New was given a nil agent"))
	} else if endpoint = wire.Behind(agent); endpoint == nil {
		endpoint = actionEndpoint{agent}
	}
	return newChat[S](endpoint, cfg)
}

func newChat[S any](endpoint wire.Endpoint, cfg *config) *Chat[S] {
	return &Chat[S]{endpoint: endpoint, invalid: cfg.invalid, at: cfg.at, sending: make(chan struct{}, 1)}
}

// SessionID returns the session's ID, or "" if it is not known yet.
func (c *Chat[S]) SessionID() string { return c.position().sessionID }

// SnapshotID returns the snapshot of the chat's latest reply, or the one that
// it was opened at. It is "" before that, and without a store.
func (c *Chat[S]) SnapshotID() string { return c.position().snapshotID }

func (c *Chat[S]) position() position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at
}

func (p position) init() wire.Init {
	switch {
	case p.held != nil:
		return wire.Init{State: p.held}
	case p.pinned:
		return wire.Init{SessionID: p.sessionID, SnapshotID: p.snapshotID}
	}
	return wire.Init{SessionID: p.sessionID}
}

// takeTurn waits for the chat's earlier sends, unless the agent orders them. Then
// it must see them all, to apply its policy for a busy session.
func (c *Chat[S]) takeTurn(ctx context.Context, busy wire.Busy) (release func(), err error) {
	at, urgent := c.position(), busy == wire.Reject || busy == wire.Preempt
	direct := at.sessionID != "" && at.held == nil && (!at.pinned || urgent)
	if direct && c.endpoint.Serializes() {
		return func() {}, nil
	}
	release = func() { <-c.sending }
	select {
	case c.sending <- struct{}{}:
		return release, nil
	default:
	}
	// A server may not have said yet that it orders them.
	var serial <-chan struct{}
	if client, ok := c.endpoint.(*httpclient.Client); ok && direct && urgent {
		client.Probe(ctx)
		serial = client.Serial()
	}
	select {
	case c.sending <- struct{}{}:
		return release, nil
	case <-serial:
		return func() {}, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// repeats reports that a pinned chat has had this keyed reply before. Going back
// to it would drop the turns since from the chat's branch.
func (c *Chat[S]) repeats(output *wire.Output) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.at.pinned || c.keyed[output.SnapshotID] {
		return c.at.pinned
	}
	if c.keyed == nil {
		c.keyed = map[string]bool{}
	}
	c.keyed[output.SnapshotID] = true
	return false
}

// advance moves the chat to where a turn, even a failed one, left the conversation.
func (c *Chat[S]) advance(output *wire.Output) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case output.State != nil:
		c.at.held = output.State
	case output.SnapshotID != "":
		c.at.snapshotID = output.SnapshotID
	case !c.endpoint.Serializes():
		return // An agent that saved nothing may have no store, and would refuse the ID.
	}
	if output.SessionID != "" {
		c.at.sessionID = output.SessionID
	}
}
