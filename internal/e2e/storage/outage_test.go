package storage_test

import (
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

func TestWriteRefusedAsATurnEndsIsAnErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"maxmemory", "min-replicas-to-write"} {
		t.Run(setting, func(t *testing.T) {
			server := testrig.StartRedis(t)
			admin, st := server.Client(t), redisstore.New(server.Client(t))
			agent := start(t, st, countAfter("refused", func() {
				assert.NoError(t, admin.ConfigSet(t.Context(), setting, "1").Err())
			}))
			first := send(t, agent, "first")

			reply, err := agent.Chat(inSession).Send(bounded(t), "refused")
			require.ErrorIs(t, err, store.ErrRefused)
			require.ErrorIs(t, err, chat.ErrFailed)
			require.NotErrorIs(t, err, chat.ErrOutcomeUnknown)
			assert.Equal(t, first.SnapshotID, reply.SnapshotID)
			requireTurns(t, st, "first")

			require.NoError(t, admin.ConfigSet(t.Context(), setting, "0").Err())
			send(t, agent, "second")
			requireTurns(t, st, "first", "second")
		})
	}
}

func TestCommitWhoseReplyIsLostSucceedsOnce(t *testing.T) {
	t.Parallel()
	for name, retries := range map[string]int{"the client resends": 3, "the client does not resend": -1} {
		t.Run(name, func(t *testing.T) {
			server := testrig.StartRedis(t)
			proxy := testrig.StartProxy(t, server.Addr)
			client := redis.NewClient(&redis.Options{Addr: proxy.Addr, MaxRetries: retries})
			t.Cleanup(func() { assert.NoError(t, client.Close()) })
			var runs atomic.Int32
			agent := start(t, redisstore.New(client), countAfter("unconfirmed", func() { runs.Add(1) }))
			first := send(t, agent, "first")

			dropped := proxy.DropReply("unconfirmed") // Only the commit carries the message.
			second := send(t, agent, "unconfirmed")
			await(t, dropped)
			third := send(t, agent, "third")

			assert.EqualValues(t, 1, runs.Load())
			ids := requireTurns(t, redisstore.New(server.Client(t)), "first", "unconfirmed", "third")
			assert.Equal(t, []string{first.SnapshotID, second.SnapshotID, third.SnapshotID}, ids)
		})
	}
}

func TestRedisDownIsAnErrorAndTheSessionOutlivesIt(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t, "--appendonly", "yes", "--appendfsync", "always")
	// After as many failed dials as its pool has places, go-redis stops dialling for a while.
	client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: 1000, MaxRetries: -1})
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	st := redisstore.New(client)
	agent := start(t, st, countAfter("unheard", func() { t.Error("the handler ran without its store") }))
	send(t, agent, "first")

	server.Kill()
	c := agent.Chat(inSession)
	_, err := c.Send(bounded(t), "unheard")
	require.ErrorIs(t, err, store.ErrUnavailable)
	require.ErrorContains(t, err, "unavailable")
	_, err = c.Snapshot(bounded(t))
	require.ErrorIs(t, err, store.ErrUnavailable, "the cache must not answer for the store")

	server.Restart()
	_, err = c.Send(bounded(t), "second")
	require.NoError(t, err)
	requireTurns(t, st, "first", "second")
}

func TestOutageAsATurnEndsIsNeverASuccess(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t)
	proxy := testrig.StartProxy(t, server.Addr)
	agent := start(t, redisstore.New(proxy.Client(t)), countAfter("cut off", func() {
		proxy.Refuse(true)
		proxy.Cut()
	}))
	send(t, agent, "first")

	_, err := agent.Chat(inSession).Send(bounded(t), "cut off")
	require.ErrorIs(t, err, chat.ErrOutcomeUnknown)

	proxy.Refuse(false)
	send(t, agent, "second")
	requireTurns(t, redisstore.New(server.Client(t)), "first", "second")
}
