package storage_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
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

// splitClient subscribes past the proxy: an instance pings its subscription
// every few seconds, whether or not turns run.
type splitClient struct {
	*redis.Client
	direct        *redis.Client
	subscriptions atomic.Int32
}

func (c *splitClient) Subscribe(ctx context.Context, channels ...string) *redis.PubSub {
	c.subscriptions.Add(1)
	return c.direct.Subscribe(ctx, channels...)
}

// listenedStore tells when its subscription is up. That moment makes a running
// turn renew its lease, so measuring starts after it.
type listenedStore struct {
	*redisstore.Store
	subscribed chan struct{}
}

func (s *listenedStore) Listen(wake func(topic string)) (stop func()) {
	tell := sync.OnceFunc(func() { close(s.subscribed) })
	return s.Store.Listen(func(topic string) {
		wake(topic)
		tell()
	})
}

func TestWarmTurnCostsTwoRoundTripsAndTheSameBytesAtAnyAge(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t)
	proxy := testrig.StartProxy(t, server.Addr)
	client := &splitClient{Client: proxy.Client(t), direct: server.Client(t)}
	st := &listenedStore{Store: redisstore.New(client), subscribed: make(chan struct{})}
	// Only the measured turns hand back the whole history, which takes time that grows with it.
	agent := start(t, st, func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		if n := turn.TurnIndex + 1; n == 10 || n == 1000 {
			return countWithHistory(ctx, in, turn)
		}
		return count(ctx, in, turn)
	})
	bytes := map[int]int{}
	for n := 1; n <= 1000; n++ {
		require.Equal(t, turnText(n), send(t, agent, question).Text())
		await(t, st.subscribed)
		traffic := proxy.TakeTraffic()
		bytes[n] = traffic.Sent + traffic.Received
		if n >= 10 {
			require.Equal(t, 2, traffic.RoundTrips, "turn %d", n)
		}
	}
	assert.EqualValues(t, 1, client.subscriptions.Load(), "all turns share one subscription")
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
