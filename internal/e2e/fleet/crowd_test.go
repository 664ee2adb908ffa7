package fleet_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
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
)

// renewing is a store that counts its successful renewals.
type renewing struct {
	fullStore
	count atomic.Int64
}

func (s *renewing) Renew(ctx context.Context, key store.Key, token string, ttl time.Duration) (bool, error) {
	stopped, err := s.fullStore.Renew(ctx, key, token, ttl)
	if err == nil {
		s.count.Add(1)
	}
	return stopped, err
}

func TestACrowdStarvesNoRenewalAndSharesConnections(t *testing.T) {
	const sessions, each, pool = 10, 100, 10 // 1,000 waiters and 1,000 followers.
	server := testrig.StartRedis(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: pool})
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	st := &renewing{fullStore: redisstore.New(client)}
	a := start(t, st, runtime.WithLease(6*time.Second))

	var crowd sync.WaitGroup
	t.Cleanup(crowd.Wait)
	var runs []string
	for n := range sessions {
		c := a.Chat(chat.WithSessionID(strconv.Itoa(n)))
		task, err := c.Detach(t.Context(), "hold")
		require.NoError(t, err)
		<-a.holding
		runs = append(runs, task.SnapshotID)
		for range each {
			crowd.Go(func() {
				_, err := c.Send(t.Context(), "waits")
				assert.NoError(t, err)
			})
			crowd.Go(func() {
				var text string
				for chunk, err := range task.Stream(t.Context()) {
					if assert.NoError(t, err) {
						text += chunk.Text()
					}
				}
				assert.Equal(t, "re hold", text)
			})
		}
	}
	for range sessions * each {
		<-a.store.queued
	}

	// Four renewals for each run take longer than a lease.
	want := st.count.Load() + 4*sessions
	require.Eventually(t, func() bool { return st.count.Load() >= want || len(a.stopped) > 0 }, time.Minute, 10*time.Millisecond)
	require.Empty(t, a.stopped, "a run lost its lease")
	for range sessions {
		a.outcome <- nil
	}
	crowd.Wait()
	for _, id := range runs {
		a.requireSettles(t, id, chat.StatusCompleted)
	}
	require.EqualValues(t, sessions*(each+1), a.runs.Load())

	info := client.InfoMap(t.Context(), "stats")
	require.NoError(t, info.Err())
	opened, err := strconv.Atoi(info.Item("Stats", "total_connections_received"))
	require.NoError(t, err)
	t.Logf("connections opened: %d", opened)
	require.LessOrEqual(t, opened, pool+2, "the pool, and one or two for wake-ups")
}
