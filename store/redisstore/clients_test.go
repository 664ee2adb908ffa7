package redisstore

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/storetest"
)

func TestContractOverRESP2(t *testing.T) {
	t.Parallel()
	client := redis.NewClient(&redis.Options{Addr: testrig.StartRedis(t).Addr, Protocol: 2})
	t.Cleanup(func() { _ = client.Close() })
	storetest.Run(t, func(*testing.T) store.Store { return New(client, WithPrefix(rand.Text())) })
}

func TestContractOnARing(t *testing.T) {
	t.Parallel()
	client := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": testrig.StartRedis(t).Addr, "b": testrig.StartRedis(t).Addr}})
	t.Cleanup(func() { _ = client.Close() })
	type silent interface { // A ring has no wake-ups.
		store.Catalog
		store.Worklist
	}
	storetest.Run(t, func(*testing.T) store.Store { return struct{ silent }{New(client, WithPrefix(rand.Text()))} })
}

func TestNoReadComesFromTheClientsCache(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Protocol: 3, ClientSideCacheConfig: &redis.ClientSideCacheConfig{MaxEntries: 100}})
	t.Cleanup(func() { _ = client.Close() })
	writer, reader := newSession(t, server.Client(t)), newSession(t, client)
	for range 20 {
		change := writer.hold()
		writer.commit(change)
		records, err := reader.st.Scan(t.Context(), reader.key, 0, 1)
		require.NoError(t, err)
		require.Equal(t, change.Records, records)
		require.Len(t, reader.list(store.SessionQuery{Owner: &reader.key.Owner, Limit: 1}), 1)
		writer.delete()
	}
}

func TestRecordPastTheServersLimitChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSession(t, testrig.StartRedis(t, "--proto-max-bulk-len", "1mb").Client(t))
	change := s.hold()
	for _, size := range []int{1<<20 + 1, 16 << 20} {
		large := change
		large.Records = []string{strings.Repeat("x", size)}
		assert.ErrorIs(t, s.st.Commit(t.Context(), s.key, large), store.ErrUnavailable)
	}
	s.commit(change)
	assert.Equal(t, change.Records, s.read(store.Query{Newest: 9}).Records)
}
