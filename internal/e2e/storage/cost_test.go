package storage_test

import (
	"context"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

var question = strings.Repeat("What is a goroutine? ", 10)

// countWithHistory returns the whole conversation, as a model's turn does.
func countWithHistory(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	reply := ai.NewModelTextMessage(turnText(turn.TurnIndex + 1))
	return &sessionrunner.TurnResult{Messages: append(turn.Session.Messages(), reply)}, nil
}

func TestWarmTurnCostsTwoRoundTripsAndTheSameBytesAtAnyAge(t *testing.T) {
	t.Parallel()
	proxy := testrig.StartProxy(t, testrig.StartRedis(t).Addr)
	// Only the measured turns hand back the whole history, which takes time that grows with it.
	agent := start(t, redisstore.New(proxy.Client(t)), func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		if n := turn.TurnIndex + 1; n == 10 || n == 1000 {
			return countWithHistory(ctx, in, turn)
		}
		return count(ctx, in, turn)
	})
	bytes := map[int]int{}
	for n := 1; n <= 1000; n++ {
		require.Equal(t, turnText(n), send(t, agent, question).Text())
		traffic := proxy.TakeTraffic()
		bytes[n] = traffic.Sent + traffic.Received
		if n >= 10 {
			require.Equal(t, 2, traffic.RoundTrips, "turn %d", n)
		}
	}
	t.Logf("%d bytes at turn 10, %d at turn 1,000", bytes[10], bytes[1000])
	for n := 11; n <= 1000; n++ {
		require.InEpsilon(t, bytes[10], bytes[n], 0.1, "turn %d", n)
	}
}

func TestTwiceTheTurnsTakeAboutTwiceTheRedisMemory(t *testing.T) {
	t.Parallel()
	// Small hashes are packed. This puts the end of that before both measurements, as redis.conf does.
	rdb := testrig.StartRedis(t, "--hash-max-listpack-entries", "128").Client(t)
	agent := start(t, redisstore.New(rdb), count)
	var used [2]int64
	for i := range used {
		for range 500 {
			send(t, agent, question)
		}
		used[i] = memoryOfKeys(t, rdb)
	}
	t.Logf("%d bytes after 500 turns, %d after 1,000", used[0], used[1])
	assert.InDelta(t, 2, float64(used[1])/float64(used[0]), 0.2)
}

func memoryOfKeys(t *testing.T, rdb *redis.Client) (total int64) {
	t.Helper()
	keys, err := rdb.Keys(t.Context(), "*").Result()
	require.NoError(t, err)
	for _, key := range keys {
		bytes, err := rdb.MemoryUsage(t.Context(), key, 0).Result()
		require.NoError(t, err)
		total += bytes
	}
	return total
}
