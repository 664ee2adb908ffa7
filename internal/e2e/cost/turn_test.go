package cost

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// BenchmarkWarmTurn is for profiling. On memstore it shows our own share.
func BenchmarkWarmTurn(b *testing.B) {
	run := func(b *testing.B, st store.Store) {
		agent := define(b, st, appendReply)
		req := newRequest(grow(b, agent, 1, 100)[0])
		b.ReportAllocs()
		for b.Loop() {
			require.NoError(b, req.send(agent, nil))
		}
	}
	b.Run("memstore", func(b *testing.B) { run(b, memstore.New()) })
	b.Run("redisstore", func(b *testing.B) { run(b, redisstore.New(testrig.StartRedis(b).Client(b))) })
}
