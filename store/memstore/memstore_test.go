package memstore

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/internal/localstore"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	shared := New()
	storetest.Run(t, func(*testing.T) store.Store { return shared })
}

func TestWritesPurgeExpiredMarks(t *testing.T) {
	mem, now := newMemory(), time.Now()
	save := func(tag string, marks ...store.Mark) {
		require.NoError(t, mem.Save(store.Key{Tag: tag}, store.Change{Marks: marks}, now))
	}
	save("a", store.Mark{Name: "m", Value: "v", TTL: time.Minute})
	save("b", store.Mark{Name: "m", Value: "v", TTL: time.Hour}, store.Mark{Name: "n", Value: "v", TTL: time.Second})

	now = now.Add(time.Minute)
	save("c", store.Mark{Name: "absent"})
	require.Len(t, mem.sessions, 1)
	assert.Len(t, mem.sessions[store.Key{Tag: "b"}].marks, 1)

	now = now.Add(time.Hour)
	save("c", store.Mark{Name: "absent"})
	assert.Empty(t, mem.sessions)
	assert.Empty(t, mem.expiries)
}

func TestCancelledCommitLosesNoExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := newMemory()
		st, idle := localstore.New(mem), store.Key{Tag: "a"}
		change := store.Change{Force: true, Records: []string{"record"}, IdleTTL: time.Minute}
		require.NoError(t, st.Commit(t.Context(), idle, change))
		time.Sleep(time.Minute)

		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, st.Commit(cancelled, store.Key{Tag: "b"}, change), context.Canceled)
		require.NoError(t, st.Commit(t.Context(), store.Key{Tag: "b"}, change))
		assert.NotContains(t, mem.sessions, idle)
	})
}
