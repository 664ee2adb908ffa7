package boltstore_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
)

func TestPostsKeepTheirTimesAcrossARestart(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "posts.db")
	st, err := boltstore.Open(path)
	require.NoError(t, err)
	key := func(tag string) store.Key { return store.Key{Agent: "agent", Owner: "owner", Tag: tag} }
	terms := store.PostTerms{Limit: 1, Start: true, Receipt: store.Mark{Name: "receipt", Value: "v", TTL: time.Hour}}
	for tag, delay := range map[string]time.Duration{"due": 0, "later": time.Hour, "deleted": 0} {
		_, err := st.SavePost(t.Context(), key(tag), store.Post{ID: "id", Value: "v", Delay: delay}, terms)
		require.NoError(t, err)
	}
	_, err = st.Delete(t.Context(), key("deleted"))
	require.NoError(t, err)
	require.NoError(t, st.Close())

	st, err = boltstore.Open(path)
	require.NoError(t, err)
	defer st.Close()
	due, err := st.DuePosts(t.Context(), "agent", 10, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, []store.Key{key("due")}, due)
	later, err := st.Posts(t.Context(), key("later"))
	require.NoError(t, err)
	require.Len(t, later, 1)
	assert.Greater(t, later[0].Delay, 30*time.Minute)
}

func TestTheFirstCallersAfterARestartGetDifferentSessions(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "posts.db")
	st, err := boltstore.Open(path)
	require.NoError(t, err)
	keys := make([]store.Key, 40)
	for i := range keys {
		keys[i] = store.Key{Agent: "agent", Tag: strconv.Itoa(i)}
		_, err := st.SavePost(t.Context(), keys[i], store.Post{ID: "id", Value: "v"}, store.PostTerms{Limit: 1, Start: true})
		require.NoError(t, err)
	}
	require.NoError(t, st.Close())

	for range 20 {
		st, err := boltstore.Open(path)
		require.NoError(t, err)
		got, errs := make([][]store.Key, 4), make([]error, 4)
		var callers sync.WaitGroup
		for i := range got {
			callers.Go(func() { got[i], errs[i] = st.DuePosts(t.Context(), "agent", len(keys), time.Hour) })
		}
		callers.Wait()
		require.NoError(t, st.Close())
		require.NoError(t, errors.Join(errs...))
		require.ElementsMatch(t, keys, slices.Concat(got...))
	}
}
