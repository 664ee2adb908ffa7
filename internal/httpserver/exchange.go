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
}

// call is a decoded request, ready to run once its caller is known.
type call struct {
	target wire.Init
	run    func(context.Context) (result any, err error)
}

// serve always ends the reply, with a result or an error.
func (x *exchange) serve(ctx context.Context, op operation) {
	err := x.protect(func() error { return x.answer(ctx, op) })
	if err == nil {
		return
	}
	failure := x.redact(ctx, fault.Of(err))
	code := failure.Status.HTTPCode()
	if errors.Is(err, errBodyTooLarge) {
		code = http.StatusRequestEntityTooLarge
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
	if wantsStream(x.request) {
		if !x.reply.stream(x.server.KeepAlive) {
			x.server.unflushed.Do(func() {
				x.agent.Logger().Warn("streams will arrive late: a middleware's http.ResponseWriter has neither Flush nor Unwrap")
			})
		}
	} else if op == waitForSnapshot {
		x.reply.keepAlive(x.server.KeepAlive)
	}
	result, err := c.run(ctx)
	if err != nil {
		return err
	}
	return x.reply.result(result)
}

func (x *exchange) decode(op operation, body envelope) (call, error) {
	switch op {
	case runTurn:
		init, err := wire.DecodeInit(body.Init)
		return call{init, func(ctx context.Context) (any, error) { return x.turn(ctx, init, body.Data) }}, err
	case abort:
		req, err := wire.DecodeAbortRequest(body.Data)
		return call{wire.Init{SessionID: req.SessionID, SnapshotID: req.SnapshotID}, func(ctx context.Context) (any, error) {
			return x.agent.Endpoint.Abort(ctx, req)
		}}, err
	}
	read := x.agent.Endpoint.Snapshot
	if op == waitForSnapshot {
		read = x.agent.Endpoint.Wait
	}
	req, err := wire.DecodeSnapshotRequest(body.Data)
	return call{wire.Init{SessionID: req.SessionID, SnapshotID: req.SnapshotID}, func(ctx context.Context) (any, error) {
		snapshot, err := read(ctx, req)
		if err != nil {
			return nil, err
		}
		snapshot.Error = x.redact(ctx, snapshot.Error)
		snapshot.State, err = x.filter.state(ctx, snapshot.State)
		return snapshot, err
	}}, err
}

func (x *exchange) turn(ctx context.Context, init wire.Init, data []byte) (*wire.Output, error) {
	input, err := wire.DecodeInput(data)
	if err != nil {
		return nil, err
	}
	req := &wire.Request{Init: init, Input: input, Busy: wire.Busy(x.request.Header.Get(wire.HeaderBusy))}
	return x.relay(ctx, func(emit wire.Emit) (*wire.Output, error) { return x.agent.Endpoint.Invoke(ctx, req, emit) })
}

// relay passes on a turn's chunks, and returns its output as the caller may see
// it. Once a chunk could not be filtered or sent, the output is withheld too.
func (x *exchange) relay(ctx context.Context, run func(wire.Emit) (*wire.Output, error)) (*wire.Output, error) {
	var emit wire.Emit
	var broken error
	if x.reply.streaming {
		emit = func(event wire.Event) error {
			if broken == nil {
				broken = x.protect(func() error { return x.forward(ctx, event) })
			}
			return broken
		}
	}
	output, err := run(emit)
	if broken != nil {
		return nil, broken
	}
	if err != nil {
		return nil, err
	}
	output.Error = x.redact(ctx, output.Error)
	return output, x.filter.output(ctx, output)
}

func (x *exchange) forward(ctx context.Context, event wire.Event) (err error) {
	if event.Chunk, err = x.filter.chunk(ctx, event.Chunk); err != nil {
		return err
	}
	return x.reply.event(event)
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
