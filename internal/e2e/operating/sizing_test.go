package operating_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// BenchmarkRedisMemory reports how Redis's used_memory grows with sessions and
// turns that have almost no text. Run it with -benchtime 1x.
func BenchmarkRedisMemory(b *testing.B) {
	const sessions, sampled, laterTurns = 10_000, 500, 20
	for _, setup := range []struct {
		name   string
		server []string
		agent  []runtime.Option
	}{
		{"default", nil, nil},
		{"idle TTL", nil, []runtime.Option{runtime.WithIdleTTL(time.Hour)}},
		{"listpack", []string{"--hash-max-listpack-value", "256"}, nil},
	} {
		b.Run(setup.name, func(b *testing.B) {
			client := testrig.StartRedis(b, setup.server...).Client(b)
			agent := start(b, redisstore.New(client), setup.agent...)
			used := func() (bytes float64) {
				_, text, _ := strings.Cut(client.Info(b.Context(), "memory").Val(), "used_memory:")
				_, err := fmt.Sscan(text, &bytes)
				require.NoError(b, err)
				return bytes
			}
			// growth sends turns to the first n sessions, and returns the bytes for each.
			growth := func(n, turns int) float64 {
				const senders = 4
				before := used()
				var all sync.WaitGroup
				for first := range senders {
					all.Go(func() {
						for i := first; i < n*turns; i += senders {
							id := uuid.NewSHA1(uuid.Nil, []byte(strconv.Itoa(i%n))).String()
							_, err := agent.Chat(chat.WithSessionID(id)).Send(b.Context(), "x")
							assert.NoError(b, err)
						}
					})
				}
				all.Wait()
				return (used() - before) / float64(n*turns)
			}
			growth(4, 1) // Connections and scripts take memory too.
			b.ReportMetric(growth(sessions, 1), "B/session")
			b.ReportMetric(growth(sampled, laterTurns), "B/turn")

			var indexes int64
			for _, key := range client.Keys(b.Context(), "*:index").Val() {
				indexes += client.MemoryUsage(b.Context(), key, 0).Val()
			}
			b.ReportMetric(float64(indexes)/sessions, "index-B/session")
		})
	}
}
