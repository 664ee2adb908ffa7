package redisstore

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
)

const patience = time.Minute

// session drives one session, and fails the test on any error.
type session struct {
	t   testing.TB
	st  *Store
	key store.Key
}

func newSession(t testing.TB, client redis.UniversalClient, opts ...Option) *session {
	return &session{t: t, st: New(client, opts...), key: store.Key{Agent: "coder", Owner: "alice", Tag: "0a-1b"}}
}

func (s *session) bid(bid store.Bid) store.View {
	s.t.Helper()
	view, err := s.st.Acquire(s.t.Context(), s.key, bid)
	require.NoError(s.t, err)
	return view
}

// hold takes the lease, and returns a change that appends a record and releases it.
func (s *session) hold() store.Change {
	s.t.Helper()
	token := rand.Text()
	view := s.bid(store.Bid{Token: token, TTL: time.Hour})
	require.True(s.t, view.Granted)
	return store.Change{
		Token: token, At: view.Len, Records: []string{"record " + token}, SessionID: "id", Head: token, Release: true,
	}
}

func (s *session) commit(change store.Change) {
	s.t.Helper()
	require.NoError(s.t, s.st.Commit(s.t.Context(), s.key, change))
}

func (s *session) turn() { s.commit(s.hold()) }

func (s *session) read(query store.Query) store.View {
	s.t.Helper()
	view, err := s.st.Read(s.t.Context(), s.key, query)
	require.NoError(s.t, err)
	return view
}

// scriptErrors makes every call that runs a script, and returns their errors.
func (s *session) scriptErrors(change store.Change) map[string]error {
	ctx, errs := s.t.Context(), map[string]error{}
	_, errs["Acquire"] = s.st.Acquire(ctx, s.key, store.Bid{Token: "other", TTL: time.Hour})
	_, errs["Renew"] = s.st.Renew(ctx, s.key, change.Token, time.Hour)
	_, errs["Read"] = s.st.Read(ctx, s.key, store.Query{})
	errs["Commit"] = s.st.Commit(ctx, s.key, change)
	errs["Stop"] = s.st.Stop(ctx, s.key, 1)
	errs["Release"] = s.st.Release(ctx, s.key, change.Token)
	return errs
}

func (s *session) redisKey(name string) string {
	keys := sessionKeys(s.st.prefix, s.key)
	for i := range keys {
		if keyNames[i] == name {
			return keys[i]
		}
	}
	s.t.Fatalf("no key is named %q", name)
	return ""
}

func (s *session) storedKeys() []string {
	keys, err := s.st.client.Keys(s.t.Context(), s.st.prefix+"*").Result()
	require.NoError(s.t, err)
	return keys
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 10*time.Millisecond, what)
}
