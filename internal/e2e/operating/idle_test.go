package operating_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
	"github.com/turnloop-go/turnloop/store/memstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

func TestASessionLivesWhileActiveAndThenLeavesNoKey(t *testing.T) {
	t.Parallel()
	const ttl = 2 * time.Second
	rdb := testrig.AnyRedis(t).Client(t)
	a := start(t, redisstore.New(rdb), runtime.WithIdleTTL(ttl))
	a.send(t, "first", chat.WithKey("a key and its stream outlast the TTL"))
	pace := time.NewTicker(ttl / 40)
	defer pace.Stop()
	for end := time.Now().Add(3 * ttl); (<-pace.C).Before(end); {
		require.Equal(t, "first", a.send(t, "again").Text())
	}
	task, err := a.Chat(inSession).Detach(t.Context(), "last")
	require.NoError(t, err)
	_, err = task.Wait(t.Context())
	require.NoError(t, err)

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		keys, err := rdb.Keys(t.Context(), "*").Result()
		assert.NoError(c, err)
		assert.Empty(c, keys)
	}, patience, ttl/40)
	assert.Equal(t, "new", a.send(t, "new").Text())
}

func TestEveryKindOfTurnKeepsALocalSession(t *testing.T) {
	const ttl = time.Hour
	check := func(t *testing.T, st store.Store) {
		a := start(t, st, runtime.WithIdleTTL(ttl))
		a.send(t, "first")
		for range 3 {
			time.Sleep(ttl - time.Second)
			_, err := a.Chat(inSession).Send(t.Context(), "fail")
			require.ErrorIs(t, err, chat.ErrFailed)
		}
		outcome := a.hold(t)
		time.Sleep(3 * ttl)
		close(a.letGo)
		require.NoError(t, <-outcome)
		time.Sleep(ttl - time.Second)
		require.Equal(t, "first", a.send(t, "again").Text())

		time.Sleep(ttl)
		assert.Empty(t, listed(t, st))
		assert.Equal(t, "new", a.send(t, "new").Text())
	}
	synctest.Test(t, func(t *testing.T) { check(t, memstore.New()) })
	synctest.Test(t, func(t *testing.T) { check(t, openFile(t, filepath.Join(t.TempDir(), "db"))) })
}

func TestAFileForgetsSessionsThatNobodyAsksFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "db")
		st := openFile(t, path)
		start(t, st, runtime.WithIdleTTL(time.Hour)).send(t, "old")
		require.NoError(t, st.Close())
		time.Sleep(time.Hour)

		before, err := os.ReadFile(path)
		require.NoError(t, err)
		st = openFile(t, path, boltstore.WithReadOnly())
		assert.Empty(t, listed(t, st))
		require.NoError(t, st.Close())
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, before, after)

		st = openFile(t, path)
		_, err = start(t, st).Chat().Send(t.Context(), "another session")
		require.NoError(t, err)
		require.NoError(t, st.Close())
		db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true})
		require.NoError(t, err)
		defer db.Close()
		require.NoError(t, db.View(func(tx *bolt.Tx) error {
			assert.Len(t, tx.Bucket([]byte("sessions")).Inspect().Children, 1)
			assert.Equal(t, 3, tx.Bucket([]byte("index")).Inspect().KeyN)
			return nil
		}))
	})
}

func openFile(t testing.TB, path string, opts ...boltstore.Option) *boltstore.Store {
	t.Helper()
	st, err := boltstore.Open(path, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	return st
}
