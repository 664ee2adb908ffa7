package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const meterName = "github.com/turnloop-go/turnloop"

var secondsBuckets = metric.WithExplicitBucketBoundaries(.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300)

// metrics are an agent's instruments. Their attributes come from small, fixed
// sets: never a session, an owner or a user's text.
type metrics struct {
	turns, loads, lostLeases, takeovers metric.Int64Counter
	turnTime, commitTime, queueTime     metric.Float64Histogram

	agent  attribute.KeyValue
	plain  metric.MeasurementOption
	labels sync.Map // From an attribute.KeyValue to its option, which is costly to make.
}

func newMetrics(provider metric.MeterProvider, agent string) *metrics {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	meter := provider.Meter(meterName)
	var errs error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return c
	}
	timer := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), secondsBuckets)
		errs = errors.Join(errs, err)
		return h
	}
	m := &metrics{
		turns:      counter("turnloop.turns", "{turn}", "Turns that ended."),
		loads:      counter("turnloop.cache.loads", "{load}", "Loads of the state that a turn starts from."),
		lostLeases: counter("turnloop.leases.lost", "{lease}", "Leases that lapsed or were revoked while they were in use."),
		takeovers:  counter("turnloop.takeovers", "{run}", "Detached runs that this instance took over."),
		turnTime:   timer("turnloop.turn.duration", "Time from having the session to the end of the turn's commit."),
		commitTime: timer("turnloop.commit.duration", "Time to save a turn, retries included."),
		queueTime:  timer("turnloop.queue.wait", "Time from a send's arrival until it had the lease or gave up."),
		agent:      attribute.String("turnloop.agent", agent),
	}
	m.plain = metric.WithAttributeSet(attribute.NewSet(m.agent))
	if errs != nil {
		otel.Handle(errs)
	}
	return m
}

func (m *metrics) with(label attribute.KeyValue) metric.MeasurementOption {
	option, ok := m.labels.Load(label)
	if !ok {
		option, _ = m.labels.LoadOrStore(label, metric.WithAttributeSet(attribute.NewSet(m.agent, label)))
	}
	return option.(metric.MeasurementOption) //nolint:forcetypeassert // The map has one type.
}

func (m *metrics) turnEnded(ctx context.Context, reason aix.AgentFinishReason, began time.Time) {
	labels := m.with(attribute.String("turnloop.finish_reason", string(reason)))
	m.turns.Add(ctx, 1, labels)
	m.turnTime.Record(ctx, time.Since(began).Seconds(), labels)
}

// loaded counts a hit if the state cost no round trip beyond the lease's.
func (m *metrics) loaded(ctx context.Context, hit bool) {
	m.loads.Add(ctx, 1, m.with(attribute.Bool("turnloop.cache.hit", hit)))
}

func (m *metrics) timed(ctx context.Context, h metric.Float64Histogram, began time.Time) {
	h.Record(ctx, time.Since(began).Seconds(), m.plain)
}

func (m *metrics) count(c metric.Int64Counter) { c.Add(context.Background(), 1, m.plain) }
