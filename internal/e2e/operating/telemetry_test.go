package operating_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// collect returns each counter's value and each histogram's sum, by name and attributes.
func collect(t *testing.T, reader metric.Reader) map[string]float64 {
	t.Helper()
	var data metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &data))
	require.Len(t, data.ScopeMetrics, 1)
	values := map[string]float64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		add := func(labels attribute.Set, value float64) {
			rest, ok := strings.CutPrefix(labels.Encoded(attribute.DefaultEncoder()), "turnloop.agent=agent")
			assert.True(t, ok, m.Name)
			values[m.Name+rest] = value
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				add(point.Attributes, float64(point.Value))
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				add(point.Attributes, point.Sum)
			}
		}
	}
	return values
}

func TestMetricsCountAndTimeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, st := metric.NewManualReader(), memstore.New()
		metered := runtime.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
		a, b := start(t, st, metered), start(t, st, metered)
		a.send(t, "one")

		held := a.hold(t)
		time.AfterFunc(2*time.Second, func() { a.letGo <- struct{}{} })
		b.send(t, "waits, and is cold")
		require.NoError(t, <-held)

		held = a.hold(t)
		_, err := b.Chat(inSession).Abort(t.Context())
		require.NoError(t, err)
		require.ErrorIs(t, <-held, chat.ErrAborted)

		held = a.hold(t)
		require.NoError(t, operator(st).Delete(t.Context(), ref))
		require.ErrorIs(t, <-held, chat.ErrFailed)

		assert.Equal(t, map[string]float64{
			"turnloop.turns,turnloop.finish_reason=stop":            3,
			"turnloop.turns,turnloop.finish_reason=aborted":         1,
			"turnloop.turns,turnloop.finish_reason=failed":          1,
			"turnloop.turn.duration,turnloop.finish_reason=stop":    2,
			"turnloop.turn.duration,turnloop.finish_reason=aborted": 0,
			"turnloop.turn.duration,turnloop.finish_reason=failed":  0,
			"turnloop.commit.duration":                              0,
			"turnloop.queue.wait":                                   2,
			"turnloop.cache.loads,turnloop.cache.hit=true":          3,
			"turnloop.cache.loads,turnloop.cache.hit=false":         1,
			"turnloop.leases.lost":                                  1,
		}, collect(t, reader))
	})
}

func TestMetricsCountTakeovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, st := metric.NewManualReader(), memstore.New()
		a := start(t, st, runtime.WithTakeover(1))
		b := start(t, st, runtime.WithTakeover(1), runtime.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))))
		_, err := a.Chat(inSession).Detach(t.Context(), "hold")
		require.NoError(t, err)
		<-a.holding
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, a.Shutdown(ended), context.Canceled)
		<-b.holding
		assert.Equal(t, 1.0, collect(t, reader)["turnloop.takeovers"])
	})
}

func TestLogsHoldNoConversationText(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(logger) // Genkit logs there.
	st := memstore.New()
	a := start(t, st, runtime.WithLogger(logger), runtime.WithMaxStateBytes(200))
	a.send(t, "a private matter")
	for _, text := range []string{"fail", strings.Repeat("private ", 24), strings.Repeat("private ", 30)} {
		_, err := a.Chat(inSession).Send(t.Context(), text)
		require.Error(t, err)
	}
	held := a.hold(t)
	require.NoError(t, operator(st).Delete(t.Context(), ref))
	require.Error(t, <-held)

	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Contains(t, string(logged), "boom")
	assert.NotContains(t, string(logged), "private")
}
