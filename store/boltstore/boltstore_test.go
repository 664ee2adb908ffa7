package boltstore

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/storetest"
)

var key = store.Key{Agent: "agent", Owner: "owner", Tag: "0a"}

func TestMain(m *testing.M) {
	if path := os.Getenv(writerEnv); path != "" {
		runWriter(path)
	}
	goleak.VerifyTestMain(m)
}

func tempPath(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "sessions.db")
}

// open opens a store, and has bbolt check the file's consistency when the test ends.
func open(t *testing.T, path string, opts ...Option) *Store {
	t.Helper()
	st, err := Open(path, opts...)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, st.Close())
		db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Minute})
		require.NoError(t, err)
		assert.NoError(t, db.View(func(tx *bolt.Tx) error {
			for err := range tx.Check() {
				t.Error(err)
			}
			return nil
		}))
		require.NoError(t, db.Close())
	})
	return st
}

// saved returns the path of a closed store in which key has these records and a mark.
func saved(t *testing.T, records ...string) string {
	t.Helper()
	path := tempPath(t)
	st, err := Open(path)
	require.NoError(t, err)
	require.NoError(t, st.Commit(t.Context(), key, store.Change{
		Force: true, Records: records, SessionID: "the ID", Head: "the head",
		Marks: []store.Mark{{Name: "mark", Value: "the value", TTL: time.Hour}},
	}))
	require.NoError(t, st.Close())
	return path
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func acquire(t *testing.T, st *Store, token string) store.View {
	t.Helper()
	view, err := st.Acquire(t.Context(), key, store.Bid{Token: token, TTL: time.Hour, Queue: 5})
	require.NoError(t, err)
	return view
}

func TestContract(t *testing.T) {
	t.Parallel()
	shared := open(t, tempPath(t))
	storetest.Run(t, func(*testing.T) store.Store { return shared })
}

func TestReopeningKeepsDataAndFreesLeases(t *testing.T) {
	path := saved(t, "a", "b")
	st := open(t, path)
	for range 2000 {
		acquire(t, st, "old")
		require.NoError(t, st.Release(t.Context(), key, "old"))
	}
	before := acquire(t, st, "old").Lease.Epoch
	require.NoError(t, st.Close())

	st = open(t, path)
	view, err := st.Read(t.Context(), key, store.Query{Newest: 5, Marks: []string{"mark"}})
	require.NoError(t, err)
	assert.Equal(t, store.View{
		SessionID: "the ID", Head: "the head", Len: 2, Records: []string{"a", "b"}, Marks: []string{"the value"},
	}, view)
	assert.Greater(t, acquire(t, st, "new").Lease.Epoch, before)
}

func TestFileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no permission bits")
	}
	info, err := os.Stat(saved(t, "a"))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode().Perm())
}

func TestLeasesAndEventsWriteNothing(t *testing.T) {
	path, ctx := saved(t, "a"), t.Context()
	st := open(t, path)
	before := contents(t, path)

	epoch := acquire(t, st, "holder").Lease.Epoch
	acquire(t, st, "waiter")
	_, err := st.Renew(ctx, key, "holder", time.Hour)
	require.NoError(t, err)
	require.NoError(t, st.Stop(ctx, key, epoch))
	require.NoError(t, st.Commit(ctx, key, store.Change{
		Token: "holder", Event: store.Event{Seq: 1}, EventTTL: time.Hour, Label: "label", Release: true,
	}))
	require.NoError(t, st.Release(ctx, key, "waiter"))
	assert.Equal(t, before, contents(t, path))
}

func TestWritesPurgeExpiredMarks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := open(t, tempPath(t))
		mark := func(tag string, marks ...store.Mark) {
			key := store.Key{Tag: tag}
			_, err := st.Acquire(t.Context(), key, store.Bid{Token: "token", TTL: time.Second})
			require.NoError(t, err)
			require.NoError(t, st.Commit(t.Context(), key, store.Change{Token: "token", Marks: marks, Release: true}))
		}
		var many []store.Mark
		for i := range 3 * minPurge {
			many = append(many, store.Mark{Name: string(rune(i)), Value: string(make([]byte, 200)), TTL: time.Minute})
		}
		mark("a", many...)
		mark("b", many[0])
		time.Sleep(time.Minute)
		for range 4 {
			mark("c", store.Mark{Name: "absent"})
		}
		require.NoError(t, st.file.view(func(tx *bolt.Tx) error {
			assert.Zero(t, tx.Bucket([]byte(sessionsBucket)).Stats().KeyN)
			assert.Zero(t, tx.Bucket([]byte(expiriesBucket)).Stats().KeyN)
			return nil
		}))
	})
}

func TestReadOnly(t *testing.T) {
	missing := tempPath(t)
	_, err := Open(missing, WithReadOnly())
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoFileExists(t, missing)

	path := saved(t, "a")
	before := contents(t, path)
	open(t, path, WithReadOnly())
	st := open(t, path, WithReadOnly())
	records, err := st.Scan(t.Context(), key, 0, 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, records)

	_, err = st.Acquire(t.Context(), key, store.Bid{Token: "token", TTL: time.Hour})
	require.ErrorIs(t, err, store.ErrRefused)
	require.ErrorIs(t, st.Commit(t.Context(), key, store.Change{Force: true, At: 1, Records: []string{"b"}}), store.ErrRefused)
	_, err = Open(path)
	require.ErrorIs(t, err, ErrLocked)
	assert.Equal(t, before, contents(t, path))
}

func TestClosedStoreIsUnavailable(t *testing.T) {
	st, ctx := open(t, saved(t, "a")), t.Context()
	acquire(t, st, "token")
	require.NoError(t, st.Close())

	_, acquireErr := st.Acquire(ctx, key, store.Bid{Token: "token", TTL: time.Hour})
	_, renewErr := st.Renew(ctx, key, "token", time.Hour)
	_, readErr := st.Read(ctx, key, store.Query{})
	_, scanErr := st.Scan(ctx, key, 0, 1)
	for _, err := range []error{
		acquireErr, renewErr, readErr, scanErr,
		st.Commit(ctx, key, store.Change{Token: "token"}), st.Release(ctx, key, "token"), st.Stop(ctx, key, 1),
	} {
		require.ErrorIs(t, err, store.ErrUnavailable)
	}
}

func TestCloseDuringWrites(t *testing.T) {
	st := open(t, tempPath(t))
	var started, done sync.WaitGroup
	for _, tag := range []string{"a", "b", "c", "d"} {
		started.Add(1)
		done.Go(func() {
			for at := 0; ; at++ {
				err := st.Commit(t.Context(), store.Key{Tag: tag}, store.Change{Force: true, At: at, Records: []string{record(at)}})
				if at == 0 {
					started.Done()
				}
				if err != nil {
					assert.ErrorIs(t, err, store.ErrUnavailable)
					return
				}
			}
		})
	}
	started.Wait()
	require.NoError(t, st.Close())
	done.Wait()
}
