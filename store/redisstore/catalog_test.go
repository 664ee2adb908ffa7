package redisstore

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

func (s *session) list(query store.SessionQuery) (all []store.Session) {
	s.t.Helper()
	for {
		page, next, err := s.st.Sessions(s.t.Context(), query)
		require.NoError(s.t, err)
		if all, query.After = append(all, page...), next; next == "" {
			return all
		}
	}
}

func (s *session) delete() {
	s.t.Helper()
	existed, err := s.st.Delete(s.t.Context(), s.key)
	require.NoError(s.t, err)
	require.True(s.t, existed)
}

// crowd moves the session to n keys in turn, all in the shard of its first.
func (s *session) crowd(n int, each func()) {
	first, _ := locate(s.key)
	for i := 0; n > 0; i++ {
		s.key.Tag = fmt.Sprintf("%x", i)
		if shard, _ := locate(s.key); shard == first {
			each()
			n--
		}
	}
}

// useEveryKey leaves the session with a lease, a waiter, a follower, an expiring mark and an event.
func (s *session) useEveryKey(idle time.Duration) (token string) {
	change := s.hold()
	change.Release, change.IdleTTL = false, idle
	change.Marks = []store.Mark{{Name: "m", Value: "v", TTL: time.Hour}}
	change.Event, change.EventTTL = store.Event{Seq: 1}, time.Hour
	s.commit(change)
	s.bid(store.Bid{Token: "waiter", TTL: time.Hour, Queue: 1, Query: store.Query{Follow: time.Millisecond}})
	return change.Token
}

func TestDeletionAndExpiryLeaveNoKey(t *testing.T) {
	t.Parallel()
	s := newSession(t, testrig.AnyRedis(t).Client(t))
	s.useEveryKey(0)
	s.delete()
	assert.Empty(t, s.storedKeys())

	token := s.useEveryKey(50 * time.Millisecond)
	require.NoError(t, s.st.Release(t.Context(), s.key, token))
	eventually(t, "every key expires", func() bool { return len(s.storedKeys()) == 0 })
}

func TestIndexLastsAsLongAsItsLastSessionAndShedsTheExpired(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	s := newSession(t, client)
	kept, index := *s, sessionKeys(s.st.prefix, s.key)[len(keyNames)]
	turn := func(idle time.Duration) {
		change := s.hold()
		change.IdleTTL = idle
		s.commit(change)
	}
	kept.turn()
	s.crowd(3, func() { turn(20 * time.Millisecond) })
	assert.EqualValues(t, -1, client.PTTL(t.Context(), index).Val())
	eventually(t, "three sessions expire", func() bool { return len(s.storedKeys()) == 4 })

	eventually(t, "a write sheds them", func() bool {
		turn(time.Hour)
		return client.ZCard(t.Context(), index).Val() == 2*4
	})
	kept.delete()
	assert.Positive(t, client.PTTL(t.Context(), index).Val())
}

func TestListingKeepsItsOrderWhenOneShardHasMostSessions(t *testing.T) {
	t.Parallel()
	s := newSession(t, testrig.AnyRedis(t).Client(t))
	var want, got []store.Key
	s.crowd(60, func() {
		other := *s
		other.key.Tag += "-0"
		s.turn()
		if want = append(want, s.key); len(want)%7 == 0 {
			other.turn()
			want = append(want, other.key)
		}
	})
	for _, each := range s.list(store.SessionQuery{Owner: &s.key.Owner, Limit: 20}) {
		got = append(got, each.Key)
	}
	slices.Reverse(want)
	assert.Equal(t, want, got)
}

func TestDamagedSessionIsListedAndCanBeDeleted(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"meta", "log", "marks"} {
		client := testrig.AnyRedis(t).Client(t)
		s := newSession(t, client)
		s.turn()
		require.NoError(t, client.Del(t.Context(), s.redisKey(lost)).Err())
		listed := s.list(store.SessionQuery{Limit: 10})
		require.Len(t, listed, 1, lost)
		assert.Equal(t, s.key, listed[0].Key)
		assert.Equal(t, "id", listed[0].SessionID)

		s.delete()
		assert.Empty(t, s.list(store.SessionQuery{Limit: 10}))
		s.turn()
		assert.Len(t, s.list(store.SessionQuery{Limit: 10}), 1)
	}
}

func TestCommitRestoresALostIndex(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	s := newSession(t, client)
	s.turn()
	require.NoError(t, client.Del(t.Context(), sessionKeys(s.st.prefix, s.key)[len(keyNames)]).Err())
	s.turn()
	listed := s.list(store.SessionQuery{Limit: 10})
	require.Len(t, listed, 1)
	assert.Equal(t, 2, listed[0].Len)
}

func TestShardsSpreadOverACluster(t *testing.T) {
	t.Parallel()
	client := testrig.StartRedis(t, "--cluster-enabled", "yes").Client(t)
	for _, nodes := range []int64{3, 16} {
		load := make([]int, nodes)
		for _, shard := range shardsOf("") {
			slot, err := client.ClusterKeySlot(t.Context(), indexKey("", shard)).Result()
			require.NoError(t, err)
			load[slot*nodes/16384]++
		}
		assert.InEpsilon(t, sessionShards/nodes, slices.Max(load), 0.1, "%v", load)
	}
}

// afterPipeline is a hook that calls itself once a pipeline has its replies.
type afterPipeline func(cmds []redis.Cmder)

func (afterPipeline) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (afterPipeline) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (after afterPipeline) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		defer after(cmds)
		return next(ctx, cmds)
	}
}

// Whoever deletes an owner's sessions takes an empty list to mean that none is left.
func TestFirstPageHasASessionThatCommitsWhileItIsRead(t *testing.T) {
	t.Parallel()
	server := testrig.AnyRedis(t)
	writer, client := newSession(t, server.Client(t)), server.Client(t)
	writer.turn()
	client.AddHook(afterPipeline(func([]redis.Cmder) { writer.turn() }))
	assert.Len(t, newSession(t, client).list(store.SessionQuery{Owner: &writer.key.Owner, Limit: 10}), 1)
}

func TestSessionThatStartedAgainIsListedOnce(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	s := newSession(t, client)
	for range 3 { // Losing its keys, as by expiry, leaves its members in the index.
		require.NoError(t, client.Del(t.Context(), sessionKeys(s.st.prefix, s.key)[:len(keyNames)]...).Err())
		s.turn()
	}
	for _, limit := range []int{1, 2, 10} {
		assert.Len(t, s.list(store.SessionQuery{Owner: &s.key.Owner, Limit: limit}), 1, "pages of %d", limit)
	}
}

func TestKeysThatExpireApartAreNoDamage(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	s := newSession(t, client)
	change := s.hold()
	change.IdleTTL, change.Release = time.Millisecond, false
	s.commit(change)
	assert.Greater(t, client.PExpireTime(t.Context(), s.redisKey("meta")).Val(), client.PExpireTime(t.Context(), s.redisKey("log")).Val())
	require.NoError(t, s.st.Release(t.Context(), s.key, change.Token))
	require.NoError(t, client.Del(t.Context(), s.redisKey("log")).Err())

	eventually(t, "it expires", func() bool { return len(s.list(store.SessionQuery{Limit: 1})) == 0 })
	assert.Zero(t, s.read(store.Query{}).Len)
	s.turn()
	assert.Equal(t, 1, s.read(store.Query{}).Len)
}
