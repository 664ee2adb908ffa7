package topology_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
	"github.com/turnloop-go/turnloop/store/storetest"
)

var oneReplica = redisstore.WithReplicas(1, 10*time.Second)

type variant struct {
	name string
	opts []redisstore.Option
}

var variants = []variant{{"plain", nil}, {"replicated", []redisstore.Option{oneReplica}}}

func (v variant) open(client redis.UniversalClient, prefix string) store.Store {
	return redisstore.New(client, append([]redisstore.Option{redisstore.WithPrefix(prefix)}, v.opts...)...)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testrig.StartCluster(t)
	connect := func(t *testing.T) *redis.ClusterClient {
		options := cluster.Options()
		options.RouteRandomly = true
		return closing(t, redis.NewClusterClient(options))
	}
	// The fleet goes first, while the slots of its few sessions can still be moved.
	for _, variant := range variants {
		t.Run(variant.name+" fleet while busy slots migrate", func(t *testing.T) {
			retried := runFleet(t, func() store.Store { return variant.open(connect(t), variant.name) }, func() {
				// A session's slot does not depend on the prefix, so leave some to the next variant.
				busy := cluster.Movable(variant.name + "*:log")
				require.NotEmpty(t, busy)
				for _, key := range busy[:(len(busy)+1)/2] {
					cluster.MoveSlot(key, func(from *testrig.Redis) { awaitTryAgains(t, from, 40) })
				}
			})
			assert.Empty(t, retried, "the store rides a migration out")
		})
	}
	for _, variant := range variants {
		t.Run(variant.name+" contract while slots migrate", func(t *testing.T) {
			client, prefix := connect(t), rand.Text()
			var done atomic.Bool
			var mover sync.WaitGroup
			var moves int
			mover.Go(func() {
				for ; !done.Load(); time.Sleep(5 * time.Millisecond) {
					if keys := cluster.Movable(prefix + "*"); len(keys) > 0 {
						cluster.MoveSlot(keys[0], func(*testrig.Redis) { moves++ })
					}
				}
			})
			storetest.Run(t, func(*testing.T) store.Store { return variant.open(client, prefix+rand.Text()) })
			done.Store(true)
			mover.Wait()
			assert.Positive(t, moves)
		})
	}

	t.Run("the only post stays in an index whose slot is migrating", func(t *testing.T) {
		ctx, prefix, key := t.Context(), rand.Text(), store.Key{Agent: "agent"}
		st := redisstore.New(connect(t), redisstore.WithPrefix(prefix))
		terms := store.PostTerms{Limit: 1, Start: true, Receipt: store.Mark{Name: "receipt", Value: "v", TTL: time.Hour}}
		_, err := st.SavePost(ctx, key, store.Post{ID: "a", Value: "v"}, terms)
		require.NoError(t, err)

		_, cancel := beginMigration(t, cluster, prefix+"*:posts")
		defer cancel()
		due, err := st.DuePosts(ctx, key.Agent, 1, time.Hour)
		require.NoError(t, err)
		assert.Equal(t, []store.Key{key}, due)
	})

	t.Run("a session that has every key waits for its slot too", func(t *testing.T) {
		ctx, prefix, key := t.Context(), rand.Text(), store.Key{Agent: "agent"}
		st := redisstore.New(connect(t), redisstore.WithPrefix(prefix))
		_, err := st.Acquire(ctx, key, store.Bid{Token: "holder", TTL: time.Hour})
		require.NoError(t, err)
		require.NoError(t, st.Commit(ctx, key, store.Change{
			Token: "holder", Records: []string{"record"}, SessionID: "id", Head: "head",
			Marks: []store.Mark{{Name: "key", Value: "v", TTL: time.Hour}}, Event: store.Event{Seq: 1, Data: "chunk"}, EventTTL: time.Hour,
		}))
		defer st.Listen(func(string) {})()
		_, err = st.Acquire(ctx, key, store.Bid{Token: "waiter", TTL: time.Hour, Queue: 1, Query: store.Query{Follow: time.Hour}})
		require.NoError(t, err)

		from, cancel := beginMigration(t, cluster, prefix+"*:meta")
		defer cancel()
		require.Len(t, from.Client(t).Keys(ctx, prefix+"*").Val(), 9)
		released := make(chan error, 1)
		go func() { released <- st.Release(ctx, key, "waiter") }() // It empties the queue, and then reads it.
		awaitTryAgains(t, from, 10)
		cancel()
		require.NoError(t, <-released)
	})

	t.Run("wake-ups cross nodes", func(t *testing.T) {
		listen(t, redisstore.New(connect(t)), redisstore.New(connect(t)))()
	})

	t.Run("a commit waits for the replica of its own master", func(t *testing.T) {
		master := cluster.Masters[0].Client(t)
		st := redisstore.New(connect(t), redisstore.WithReplicas(1, 20*time.Millisecond))
		defer cluster.Replicas[0].Stall()()
		for stalled, tries := 0, 0; stalled < 5; tries++ {
			require.Less(t, tries, 1000, "no session fell to the first master")
			key := store.Key{Agent: rand.Text()}
			err := st.Commit(t.Context(), key, store.Change{Force: true, Records: []string{"record"}, SessionID: key.Agent})
			for _, meta := range master.Keys(t.Context(), "turnloop:*:meta").Val() {
				if master.HGet(t.Context(), meta, "id").Val() == key.Agent {
					require.ErrorContains(t, err, "0 of 1")
					stalled++
				}
			}
			if err != nil {
				require.ErrorContains(t, err, "0 of 1")
			}
		}
	})
}

// beginMigration marks the slot of the one key that matches as migrating, and moves none of it.
func beginMigration(t *testing.T, cluster *testrig.Cluster, pattern string) (from *testrig.Redis, cancel func()) {
	t.Helper()
	for i, master := range cluster.Masters {
		ctx, client, to := t.Context(), master.Client(t), cluster.Masters[(i+1)%len(cluster.Masters)].Client(t)
		if keys := client.Keys(ctx, pattern).Val(); len(keys) == 1 {
			slot := client.ClusterKeySlot(ctx, keys[0]).Val()
			require.NoError(t, client.Do(ctx, "cluster", "setslot", slot, "migrating", to.Do(ctx, "cluster", "myid").Val()).Err())
			return master, func() { assert.NoError(t, client.Do(ctx, "cluster", "setslot", slot, "stable").Err()) }
		}
	}
	require.FailNow(t, "no master has one key like "+pattern)
	return nil, nil
}

// awaitTryAgains returns when the server has turned away more scripts than a client alone would repeat.
func awaitTryAgains(t *testing.T, server *testrig.Redis, n int) {
	t.Helper()
	client := server.Client(t)
	count := func() (seen int) {
		_, text, _ := strings.Cut(client.Info(t.Context(), "errorstats").Val(), "errorstat_TRYAGAIN:count=")
		_, _ = fmt.Sscan(text, &seen) // absent until the first
		return seen
	}
	goal := count() + n
	require.Eventually(t, func() bool { return count() >= goal }, patience, 10*time.Millisecond)
}

func closing[C redis.UniversalClient](t *testing.T, client C) C {
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}
