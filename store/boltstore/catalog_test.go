package boltstore

import (
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/turnloop-go/turnloop/store"
)

// The index spans many of bbolt's pages here, and deletions empty them under the cursor.
func TestDeletingWhilePagingMeetsEachSessionOnceAndLeavesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	synctest.Test(t, func(t *testing.T) {
		st, err := Open(path)
		require.NoError(t, err)
		defer func() { assert.NoError(t, st.Close()) }()
		st.file.db.NoSync = true

		want := map[string][]store.Key{}
		for i := range 300 {
			key := store.Key{Agent: "agent", Owner: strconv.Itoa(i % 3), Tag: strconv.Itoa(i)}
			require.NoError(t, st.Commit(t.Context(), key, store.Change{Force: true, Records: []string{"record"}, IdleTTL: time.Hour}))
			want[key.Owner] = slices.Insert(want[key.Owner], 0, key)
			time.Sleep(time.Millisecond)
		}
		for owner, keys := range want {
			var got []store.Key
			for query := (store.SessionQuery{Owner: &owner, Limit: 7}); ; {
				page, next, err := st.Sessions(t.Context(), query)
				require.NoError(t, err)
				for _, each := range page {
					got = append(got, each.Key)
					_, err := st.Delete(t.Context(), each.Key)
					require.NoError(t, err)
				}
				if query.After = next; next == "" {
					break
				}
			}
			assert.Equal(t, keys, got)
		}
		require.NoError(t, st.file.view(func(tx *bolt.Tx) error {
			for _, name := range []string{sessionsBucket, indexBucket} {
				assert.Zero(t, tx.Bucket([]byte(name)).Stats().KeyN, name)
			}
			return nil
		}))
	})
}
