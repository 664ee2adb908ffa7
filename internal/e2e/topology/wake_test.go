package topology_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// listen subscribes, and returns a check that a release by holder wakes waiter.
func listen(t *testing.T, holder, waiter *redisstore.Store) (requireWake func()) {
	t.Helper()
	topics := make(chan string, 1024)
	t.Cleanup(waiter.Listen(func(topic string) { topics <- topic }))
	key := store.Key{Agent: "agent"}

	// handOver reports false if the listener had to subscribe anew, and so may have missed its turn.
	handOver := func() bool {
		first, second := rand.Text(), rand.Text()
		_, err := holder.Acquire(t.Context(), key, store.Bid{Token: first, TTL: time.Hour})
		require.NoError(t, err)
		_, err = waiter.Acquire(t.Context(), key, store.Bid{Token: second, TTL: time.Hour, Queue: 1})
		require.NoError(t, err)
		require.NoError(t, holder.Release(t.Context(), key, first))
		for timeout := time.After(patience); ; {
			select {
			case topic := <-topics:
				if topic == second || topic == "" {
					return topic == second
				}
			case <-timeout:
				t.Fatal("no wake-up")
			}
		}
	}
	return func() {
		t.Helper()
		// Each try is on a new session, so in a cluster they come from every master.
		for woken, tries := 0, 0; woken < 20; tries++ {
			require.Less(t, tries, 100, "the listener keeps losing its subscription")
			if key.Owner = rand.Text(); handOver() {
				woken++
			}
		}
	}
}
