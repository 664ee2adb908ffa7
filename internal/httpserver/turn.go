package httpserver

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// errNoStream is answered with 204, as Genkit's clients expect.
var errNoStream = fault.ErrStreamNotFound.Subtype("no stream to follow")

// decodeTurn reads a request to the agent's own route, which sends a turn or follows one.
func (x *exchange) decodeTurn(body envelope) (_ call, err error) {
	header := x.request.Header
	if x.after, err = wire.ParseCursor(header.Get(wire.HeaderAfter)); err != nil {
		return call{}, err
	}
	if id := header.Get(wire.HeaderStreamID); id != "" {
		// The body does not choose the stream, so providers must not judge by it.
		return call{target: wire.Init{SnapshotID: id}, follows: true, run: func(ctx context.Context) (any, error) { return x.follow(ctx, id) }}, nil
	}
	req := &wire.Request{Busy: wire.Busy(header.Get(wire.HeaderBusy)), After: x.replayFrom()}
	if req.Init, err = wire.DecodeInit(body.Init); err != nil {
		return call{}, err
	}
	if req.Key, err = x.key(); err != nil {
		return call{}, err
	}
	req.Outlive = req.Key != ""
	return call{target: req.Init, streamID: req.StreamID(), run: func(ctx context.Context) (any, error) { return x.turn(ctx, req, body.Data) }}, nil
}

// key returns the send's key, or "". Clients send one before they know the agent,
// so an agent that cannot remember it ignores it.
func (x *exchange) key() (string, error) {
	switch keys := x.request.Header.Values(wire.HeaderKey); {
	case !x.agent.Endpoint.Serializes():
		return "", nil
	case len(keys) > 1:
		return "", fault.New(fault.ErrInvalidID, "the request has %d %s headers: send one", len(keys), wire.HeaderKey)
	case len(keys) == 1:
		return keys[0], wire.CheckID("key", keys[0])
	case x.server.Resumable && wantsStream(x.request):
		return rand.Text(), nil
	}
	return "", nil
}

// replayFrom goes back to the start for a state filter, which needs every patch
// to know the custom state.
func (x *exchange) replayFrom() wire.Cursor {
	if len(x.filter.states) > 0 {
		return wire.Cursor{}
	}
	return x.after
}

func (x *exchange) turn(ctx context.Context, req *wire.Request, data []byte) (_ *wire.Output, err error) {
	if req.Input, err = wire.DecodeInput(data); err != nil {
		return nil, err
	}
	output, err := x.relay(ctx, func(emit wire.Emit) (*wire.Output, error) { return x.agent.Endpoint.Invoke(ctx, req, emit) })
	if req.Outlive && x.broken != nil && ctx.Err() == nil {
		// It outlives a lost connection, but not a filter that failed.
		stop := &wire.AbortRequest{SessionID: req.Init.SessionID, SnapshotID: req.Init.SnapshotID, Key: req.Key}
		if _, err := x.agent.Endpoint.Abort(context.WithoutCancel(ctx), stop); err != nil {
			x.agent.Logger().WarnContext(ctx, "a turn whose stream failed could not be aborted", "error", err.Error())
		}
	}
	return output, err
}

// follow leaves the headers until the stream is found, since an unknown one gets 204.
func (x *exchange) follow(ctx context.Context, id string) (*wire.Output, error) {
	output, err := x.relay(ctx, func(emit wire.Emit) (*wire.Output, error) {
		if emit == nil {
			return x.agent.Endpoint.Follow(ctx, id, wire.Cursor{}, nil)
		}
		return x.agent.Endpoint.Follow(ctx, id, x.replayFrom(), func(event wire.Event) error {
			x.openStream()
			return emit(event)
		})
	})
	if errors.Is(err, fault.ErrStreamNotFound) || errors.Is(err, fault.ErrNoStore) {
		return nil, fault.New(errNoStream, "stream %.80q was not found, or has expired", id)
	}
	return output, err
}

// relay passes on a turn's chunks, and returns its output as the caller may see
// it. Once a chunk could not be filtered or sent, the output is withheld too.
func (x *exchange) relay(ctx context.Context, run func(wire.Emit) (*wire.Output, error)) (*wire.Output, error) {
	var emit wire.Emit
	if wantsStream(x.request) {
		emit = func(event wire.Event) error {
			if x.broken == nil {
				x.broken = x.protect(func() error { return x.forward(ctx, event) })
			}
			return x.broken
		}
	}
	output, err := run(emit)
	if x.broken != nil {
		return nil, x.broken
	}
	if err != nil {
		return nil, err
	}
	output.Error = x.redact(ctx, output.Error)
	return output, x.filter.output(ctx, output)
}

func (x *exchange) forward(ctx context.Context, event wire.Event) (err error) {
	if x.after.Covers(event.Cursor) {
		if len(x.filter.states) > 0 {
			_, err = x.filter.patch(ctx, event.Chunk.CustomPatch)
		}
		return err
	}
	if event.Chunk, err = x.filter.chunk(ctx, event.Chunk); err != nil {
		return err
	}
	return x.reply.event(event)
}
