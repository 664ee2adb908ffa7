package engine

import (
	"context"
	"errors"
	"strconv"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/core/tracing"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// The spans and attributes that Genkit's developer UI reads.
const (
	sessionAttribute  = "genkit:metadata:agent:sessionId"
	snapshotAttribute = "genkit:metadata:agent:snapshotId"
)

func (e *Engine) traceInvocation(ctx context.Context, req *wire.Request, fn func(context.Context) (*wire.Output, error)) (*wire.Output, error) {
	span := &tracing.SpanMetadata{
		Name: e.cfg.Name, Type: "action", Subtype: string(api.ActionTypeAgent),
		Init: req.Init, TelemetryLabels: tracing.TelemetryLabelsFromContext(ctx),
	}
	if flow := core.FlowNameFromContext(ctx); flow != "" {
		span.Metadata = map[string]string{"flow:name": flow}
	}
	return tracing.RunInNewSpan(ctx, span, req.Input, func(ctx context.Context, _ *aix.AgentInput) (*wire.Output, error) {
		output, err := fn(ctx)
		if output != nil {
			output.Trace = tracing.SpanTraceInfo(ctx)
		}
		if err != nil {
			err = &tracedError{err, tracing.SpanTraceInfo(ctx)}
		}
		return output, err
	})
}

type tracedError struct {
	error
	trace tracing.TraceInfo
}

func (e *tracedError) Unwrap() error { return e.error }

// TraceOf returns the span of the invocation that returned err, if it had one.
func TraceOf(err error) tracing.TraceInfo {
	if traced := (*tracedError)(nil); errors.As(err, &traced) {
		return traced.trace
	}
	return tracing.TraceInfo{}
}

func (inv *invocation) traceSession() {
	trace.SpanFromContext(inv.ctx).SetAttributes(attribute.String(sessionAttribute, inv.sessionID))
}

type turnOutput struct {
	State *state.Wire `json:"state"`
}

// traceTurn puts the whole state on the span only in development, since that
// costs as much as the history is long.
func (inv *invocation) traceTurn(ctx context.Context, t *turn, fn func(context.Context) error) error {
	inv.mu.Lock()
	span := &tracing.SpanMetadata{Name: "runTurn-" + strconv.Itoa(inv.turns+1), Type: "flowStep"}
	inv.mu.Unlock()
	_, err := tracing.RunInNewSpan(ctx, span, t.input, func(ctx context.Context, _ *aix.AgentInput) (*turnOutput, error) {
		err := fn(ctx)
		inv.mu.Lock()
		defer inv.mu.Unlock()
		if id := inv.last.savedAs; id != "" {
			trace.SpanFromContext(ctx).SetAttributes(attribute.String(snapshotAttribute, id))
		}
		if api.CurrentEnvironment() != api.EnvironmentDev {
			return nil, err
		}
		saved, _ := inv.at.State.Public(inv.sessionID) // A trace can do without a damaged state.
		return &turnOutput{saved}, err
	})
	return err
}
