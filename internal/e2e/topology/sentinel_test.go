package topology_test

import (
	"context"
	"crypto/rand"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
	"github.com/turnloop-go/turnloop/store/storetest"
)

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := testrig.StartSentinel(t)
	connect := func() *redis.Client { return closing(t, redis.NewFailoverClient(sentinel.Options())) }
	client := connect()
	contract := func(t *testing.T) {
		storetest.Run(t, func(*testing.T) store.Store {
			return redisstore.New(client, redisstore.WithPrefix(rand.Text()), oneReplica)
		})
	}
	t.Run("contract before", contract)
	requireWake := listen(t, redisstore.New(connect()), redisstore.New(connect()))
	requireWake()

	// Every other instance has the client that spreads reads over the replicas.
	var opened int
	open := func() store.Store {
		if opened++; opened%2 == 1 {
			return redisstore.New(connect(), oneReplica)
		}
		options := sentinel.Options()
		options.RouteRandomly = true
		// What outlives Close (see TestMain) must not dial a port that the test has given up.
		options.Dialer = func(_ context.Context, network, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(t.Context(), network, addr)
		}
		return redisstore.New(closing(t, redis.NewFailoverClusterClient(options)), oneReplica)
	}
	runFleet(t, open, sentinel.Failover, runtime.WithLease(2*time.Second))

	requireWake()
	t.Run("contract after", contract)
}

func TestKeyedRetryWaitsForReplicasToo(t *testing.T) {
	t.Parallel()
	master := testrig.StartRedis(t)
	resume := master.StartReplica().Stall()
	send := func(timeout time.Duration) (*chat.Response[any], error) {
		st := redisstore.New(master.Client(t), redisstore.WithReplicas(1, timeout))
		return startAgent(t, st, runtime.WithLease(2*time.Second)).Chat(chat.WithSessionID("s")).Send(t.Context(), "hello", chat.WithKey("k"))
	}
	for attempt := range 2 {
		_, err := send(50 * time.Millisecond)
		require.ErrorIs(t, err, chat.ErrOutcomeUnknown, "attempt %d: no replica has the turn", attempt)
	}

	resume()
	reply, err := send(patience)
	require.NoError(t, err)
	assert.Equal(t, "0", reply.Text())
}
