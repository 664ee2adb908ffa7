package httpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// exchange is one request to an agent, and its reply.
type exchange struct {
	server  *server
	agent   *Agent
	request *http.Request
	reply   *reply
	filter  filter
	after   wire.Cursor // The caller has the chunks up to here.
	broken  error       // Why a chunk could not be filtered or sent.
}

// call is a decoded request, ready to run once its caller is known.
type call struct {
	target   wire.Init
	streamID string // Set if the send can be followed.
	follows  bool   // It opens its stream itself.
	run      func(context.Context) (result any, err error)
}

// serve always ends the reply, with a result or an error.
func (x *exchange) serve(ctx context.Context, op operation) {
	err := x.protect(func() error { return x.answer(ctx, op) })
	if err == nil {
		return
	}
	failure := x.redact(ctx, fault.Of(err))
	code := failure.Status.HTTPCode()
	switch {
	case errors.Is(err, errBodyTooLarge):
		code = http.StatusRequestEntityTooLarge
	case errors.Is(err, errNoStream):
		code = http.StatusNoContent
	}
	x.reply.refuse(code, failure)
}

func (x *exchange) answer(ctx context.Context, op operation) error {
	body, err := x.server.readEnvelope(x.reply.w, x.request)
	if err != nil {
		return err
	}
	c, err := x.decode(op, body)
	if err != nil {
		return err
	}
	if ctx, err = x.server.provide(ctx, x.request, body.Data, Target{x.agent.Name, c.target}); err != nil {
		return err
	}
	if c.streamID != "" {
		x.reply.w.Header().Set(wire.HeaderStreamID, c.streamID)
	}
	if wantsStream(x.request) && !c.follows {
		x.openStream()
	} else if op == waitForSnapshot {
		x.reply.keepAlive(x.server.KeepAlive)
	}
	result, err := c.run(ctx)
	if err != nil {
		return err
	}
	return x.reply.result(result)
}

// openStream sends the stream's headers, unless they are out.
func (x *exchange) openStream() {
	if !x.reply.streaming && !x.reply.stream(x.server.KeepAlive) {
		x.server.unflushed.Do(func() {
			x.agent.Logger().Warn("streams will arrive late: a middleware's http.ResponseWriter has neither Flush nor Unwrap")
		})
	}
}

func (x *exchange) decode(op operation, body envelope) (call, error) {
	switch op {
	case runTurn:
		return x.decodeTurn(body)
	case abort:
		req, err := wire.DecodeAbortRequest(body.Data)
		return call{target: wire.Init{SessionID: req.SessionID, SnapshotID: req.SnapshotID}, run: func(ctx context.Context) (any, error) {
			return x.agent.Endpoint.Abort(ctx, req)
		}}, err
	}
	read := x.agent.Endpoint.Snapshot
	if op == waitForSnapshot {
		read = x.agent.Endpoint.Wait
	}
	req, err := wire.DecodeSnapshotRequest(body.Data)
	return call{target: wire.Init{SessionID: req.SessionID, SnapshotID: req.SnapshotID}, run: func(ctx context.Context) (any, error) {
		snapshot, err := read(ctx, req)
		if err != nil {
			return nil, err
		}
		snapshot.Error = x.redact(ctx, snapshot.Error)
		snapshot.State, err = x.filter.state(ctx, snapshot.State)
		return snapshot, err
	}}, err
}

// protect turns a panic in a provider, an owner function or a filter into a private error.
func (x *exchange) protect(fn func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			x.agent.Logger().Error("serving a request panicked", "panic", fmt.Sprint(r), "stack", string(debug.Stack()))
			err = status.Errorf(status.ErrPanic, "serving the request panicked: %v", r)
		}
	}()
	return fn()
}
