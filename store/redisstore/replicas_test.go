package redisstore

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

const briefWait = 50 * time.Millisecond

func requireUnknown(t *testing.T, err error, cause string) {
	t.Helper()
	require.ErrorIs(t, err, store.ErrUnavailable)
	require.NotErrorIs(t, err, store.ErrRefused)
	require.ErrorContains(t, err, cause)
}

func TestAcknowledgedCommitIsOnTheReplica(t *testing.T) {
	t.Parallel()
	master := testrig.StartRedis(t)
	replica, proxy := master.StartReplica().Client(t), testrig.StartProxy(t, master.Addr)
	s := newSession(t, proxy.Client(t), WithReplicas(1, patience))
	for turn := range int64(6) {
		change := s.hold()
		switch turn {
		case 2:
			require.NoError(t, s.st.client.ScriptFlush(t.Context()).Err())
		case 4:
			proxy.DropReply(change.Records[0])
		}
		s.commit(change)
		require.Equal(t, turn+1, replica.LLen(t.Context(), s.redisKey("log")).Val())
	}
}

func TestLaggingReplicaLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	master := testrig.StartRedis(t)
	replica := master.StartReplica()
	// Each call gets a new connection, which has written nothing that WAIT would cover.
	fresh := func(timeout time.Duration) *session { return newSession(t, master.Client(t), WithReplicas(1, timeout)) }
	mark := store.Mark{Name: "m", Value: "v"}
	s := fresh(patience)
	s.turn()

	resume := replica.Stall()
	change := s.hold()
	change.Marks = []store.Mark{mark}
	s.commit(store.Change{Token: change.Token, Event: store.Event{Seq: 1, Data: "does not wait"}, EventTTL: time.Hour})
	for range 2 {
		requireUnknown(t, fresh(briefWait).st.Commit(t.Context(), s.key, change), "0 of 1")
	}
	requireUnknown(t, fresh(briefWait).st.Confirm(t.Context(), s.key, mark), "0 of 1")
	marksOnly := store.Change{Token: s.hold().Token, Marks: []store.Mark{{Name: "n", Value: "v"}}, Release: true}
	for range 2 {
		requireUnknown(t, fresh(briefWait).st.Commit(t.Context(), s.key, marksOnly), "0 of 1")
	}

	resume()
	fresh(patience).commit(change)
	assert.EqualValues(t, 2, replica.Client(t).LLen(t.Context(), s.redisKey("log")).Val())
	require.NoError(t, s.st.Confirm(t.Context(), s.key, mark))
	requireUnknown(t, s.st.Confirm(t.Context(), s.key, store.Mark{Name: "m", Value: "undone"}), "cannot confirm")
}

func TestAppliedCommitIsNeverCalledRefused(t *testing.T) {
	t.Parallel()
	client := testrig.StartRedis(t).Client(t)
	s := newSession(t, client, WithReplicas(1, briefWait))
	change := s.hold()
	require.NoError(t, client.Do(t.Context(), "acl", "setuser", "default", "-wait").Err())
	requireUnknown(t, s.st.Commit(t.Context(), s.key, change), "could not wait")

	require.NoError(t, client.Do(t.Context(), "acl", "setuser", "default", "+wait").Err())
	require.NoError(t, client.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	requireUnknown(t, s.st.Commit(t.Context(), s.key, change), "cannot confirm")
}

func TestWaitMayOutlastTheClientsReadTimeout(t *testing.T) {
	t.Parallel()
	client := redis.NewClient(&redis.Options{Addr: testrig.StartRedis(t).Addr, ReadTimeout: time.Second})
	t.Cleanup(func() { _ = client.Close() })
	s := newSession(t, client, WithReplicas(1, 1200*time.Millisecond))
	requireUnknown(t, s.st.Commit(t.Context(), s.key, s.hold()), "0 of 1")
}

func TestWithReplicasRejectsWhatCannotWork(t *testing.T) {
	t.Parallel()
	assert.Panics(t, func() { WithReplicas(0, time.Second) })
	assert.Panics(t, func() { WithReplicas(1, time.Microsecond) }, "WAIT reads zero as no limit")
	assert.Panics(t, func() { New(struct{ redis.UniversalClient }{}, WithReplicas(1, time.Second)) })
}

func TestNoReadGoesToAReplica(t *testing.T) {
	t.Parallel()
	master, stale := testrig.StartRedis(t), testrig.StartRedis(t)
	slots := func(context.Context) ([]redis.ClusterSlot, error) {
		return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: master.Addr}, {Addr: stale.Addr}}}}, nil
	}
	for name, options := range map[string]*redis.ClusterOptions{
		"ReadOnly":      {ClusterSlots: slots, ReadOnly: true},
		"RouteRandomly": {ClusterSlots: slots, RouteRandomly: true},
	} {
		client := redis.NewClusterClient(options)
		t.Cleanup(func() { _ = client.Close() })
		s := newSession(t, client, WithPrefix(name))
		change := s.hold()
		s.commit(change)
		eventually(t, "a plain read is stale", func() bool { return client.LLen(t.Context(), s.redisKey("log")).Val() == 0 })
		for range 30 {
			records, err := s.st.Scan(t.Context(), s.key, 0, 1)
			require.NoError(t, err, name)
			require.Equal(t, change.Records, records, name)
			require.Equal(t, change.Records, s.read(store.Query{Newest: 1}).Records, name)
		}
	}
}
