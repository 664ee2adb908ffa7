package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

func reportSpread(b *testing.B, samples []time.Duration) {
	slices.Sort(samples)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(samples[len(samples)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(samples[len(samples)-1].Seconds()*1000, "max-ms")
}

// The holder dies just after it took the lease, which is the worst case.
func BenchmarkKillToNextTurn(b *testing.B) {
	for _, lease := range []time.Duration{2 * time.Second, 10 * time.Second} {
		b.Run("lease="+lease.String(), func(b *testing.B) {
			server := testrig.StartRedis(b)
			survivor := start(b, redisstore.New(server.Client(b)), runtime.WithLease(lease), ownedByAda)
			var samples []time.Duration
			for b.Loop() {
				crash(b, server.URL, lease, "send")
				killed := time.Now()
				survivor.send(b, "next").ok(b)
				samples = append(samples, time.Since(killed))
			}
			reportSpread(b, samples)
		})
	}
}

// From the call of Abort on one instance to the handler's cancellation on another.
func BenchmarkAbortToCancellation(b *testing.B) {
	for _, kind := range []string{"foreground", "detached"} {
		b.Run(kind, func(b *testing.B) {
			server := testrig.StartRedis(b)
			runner, other := start(b, redisstore.New(server.Client(b))), start(b, redisstore.New(server.Client(b)))
			var samples []time.Duration
			for b.Loop() {
				if kind == "detached" {
					runner.detach(b)
				} else {
					runner.occupy(b)
				}
				aborted, began := make(chan error), time.Now()
				go func() {
					_, err := other.Chat(inSession).Abort(b.Context())
					aborted <- err
				}()
				<-runner.stopped
				samples = append(samples, time.Since(began))
				require.NoError(b, <-aborted)
			}
			reportSpread(b, samples)
		})
	}
}
