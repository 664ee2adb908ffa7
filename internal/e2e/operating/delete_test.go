package operating_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
)

func TestNoCacheServesADeletedSession(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		a, b := start(t, open()), start(t, open())
		old := a.send(t, "old", chat.WithKey("k"))
		require.NoError(t, operator(open()).Delete(t.Context(), ref))
		assert.Equal(t, "new", b.send(t, "new").Text()) // Its log is now as long as the one that a remembers.

		_, err := a.Chat(chat.WithSnapshotID(old.SnapshotID)).Snapshot(t.Context())
		require.ErrorIs(t, err, chat.ErrNotFound)
		assert.Equal(t, "new", a.send(t, "old", chat.WithKey("k")).Text())

		require.NoError(t, operator(open()).Delete(t.Context(), ref))
		_, err = a.Chat(inSession).Snapshots(t.Context())
		require.ErrorIs(t, err, chat.ErrNotFound)
	})
}

func TestARunningTurnDoesNotBringItsSessionBack(t *testing.T) {
	t.Parallel()
	failing := func(opts ...chat.SendOption) func(*testing.T, *instance) func() {
		return func(t *testing.T, a *instance) func() {
			outcome := a.hold(t, opts...)
			return func() { assert.ErrorIs(t, <-outcome, chat.ErrFailed) }
		}
	}
	for name, begin := range map[string]func(*testing.T, *instance) (await func()){
		"plain": failing(),
		"keyed": failing(chat.WithKey("k")),
		"detached": func(t *testing.T, a *instance) func() {
			_, err := a.Chat(inSession).Detach(t.Context(), "hold")
			require.NoError(t, err)
			<-a.holding
			return func() {}
		},
	} {
		t.Run(name, func(t *testing.T) {
			backends.Run(t, func(t *testing.T, open func() store.Store) {
				for earlier := range 2 {
					a := start(t, open(), runtime.WithTakeover(3))
					for range earlier {
						a.send(t, "old")
					}
					await := begin(t, a)
					require.NoError(t, operator(open()).Delete(t.Context(), ref))
					close(a.letGo)
					await()
					require.NoError(t, a.Shutdown(t.Context()))
					assert.Empty(t, listed(t, open()))
					assert.ErrorIs(t, operator(open()).Delete(t.Context(), ref), chat.ErrNotFound)
				}
			})
		})
	}
}
