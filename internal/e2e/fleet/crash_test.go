package fleet_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// site is a store that outlives its processes.
type site struct {
	location string
	open     func() store.Store
}

func (s site) crash(t *testing.T, work string) report { return crash(t, s.location, shortLease, work) }

func (s site) survivor(t *testing.T) *instance {
	return start(t, s.open(), runtime.WithTakeover(1), ownedByAda)
}

func onSites(t *testing.T, test func(t *testing.T, s site)) {
	t.Parallel()
	t.Run("boltstore", func(t *testing.T) {
		t.Parallel()
		path := filepath.Join(t.TempDir(), "sessions.db")
		test(t, site{path, func() store.Store {
			st, err := boltstore.Open(path)
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, st.Close()) })
			return st
		}})
	})
	t.Run("redisstore", func(t *testing.T) {
		t.Parallel()
		server := testrig.AnyRedis(t)
		test(t, site{server.URL, func() store.Store { return redisstore.New(server.Client(t)) }})
	})
}

func TestASessionTakesANewTurnAfterAKill(t *testing.T) {
	onSites(t, func(t *testing.T, s site) {
		s.crash(t, "send")
		b := s.survivor(t)
		b.send(t, "next").ok(t)
		b.requireTurns(t, "next")
	})
}

func TestARetryAfterAKillSkipsFinishedSteps(t *testing.T) {
	onSites(t, func(t *testing.T, s site) {
		dead := s.crash(t, "keyed")
		b := s.survivor(t)
		retry, h := b.occupy(t, keyed)
		requireResumed(t, dead.Held, h)
		b.outcome <- nil
		retry.ok(t)

		next, other := b.occupy(t, chat.WithKey("another"))
		require.True(t, other.RanFirst)
		require.NotEqual(t, h.First, other.First)
		b.outcome <- nil
		next.ok(t)
		b.requireTurns(t, "hold", "hold")
	})
}

func TestATakeoverKeepsTheIDsAndOwnerButNoContextValues(t *testing.T) {
	onSites(t, func(t *testing.T, s site) {
		dead := s.crash(t, "detach")
		require.Equal(t, "secret", dead.Held.Caller)
		b := s.survivor(t)
		h := <-b.holding
		requireResumed(t, dead.Held, h)
		require.Equal(t, dead.Held.Turn, h.Turn)
		require.Equal(t, "ada", h.Owner)
		require.Nil(t, h.Caller)
		b.outcome <- nil
		b.requireSettles(t, dead.Run, chat.StatusCompleted)
		b.requireTurns(t, "hold")
	})
}

func TestATakeoverSkipsStepsFromBeforeTheDetach(t *testing.T) {
	onSites(t, func(t *testing.T, s site) {
		dead := s.crash(t, "midway")
		requireResumed(t, dead.Held, <-s.survivor(t).holding)
	})
}

func TestATakeoverGoesOnWithTheInputsThatAreLeft(t *testing.T) {
	onSites(t, func(t *testing.T, s site) {
		dead := s.crash(t, "several")
		b := s.survivor(t)
		h := <-b.holding
		require.Equal(t, "hold 2", h.Text)
		requireResumed(t, dead.Held, h)
		b.outcome <- nil
		b.requireSettles(t, dead.Run, chat.StatusCompleted)
		b.requireTurns(t, "hold 1", "hold 2", "three")
	})
}

func TestARunExpiresOnceItsTakeoversAreUsedUp(t *testing.T) {
	onSites(t, func(t *testing.T, s site) {
		dead := s.crash(t, "detach")
		requireResumed(t, dead.Held, s.crash(t, "take over").Held)
		b := s.survivor(t)
		b.requireSettles(t, dead.Run, chat.StatusExpired)
		b.send(t, "next").ok(t)
		b.requireSettles(t, dead.Run, chat.StatusExpired)
		b.requireTurns(t, "next")
	})
}

func TestASendThatFindsADeadRunWaitsForItsTakeover(t *testing.T) {
	onSites(t, func(t *testing.T, s site) {
		dead := s.crash(t, "detach")
		b := s.survivor(t)
		next := b.enqueue(t, "next")
		requireResumed(t, dead.Held, <-b.holding)
		b.outcome <- nil
		next.ok(t)
		b.requireSettles(t, dead.Run, chat.StatusCompleted)
		b.requireTurns(t, "hold", "next")
	})
}

func TestADeadRunCanBeAbortedOrPreempted(t *testing.T) {
	for name, stop := range map[string]func(*testing.T, *instance){
		"abort": func(t *testing.T, b *instance) {
			_, err := b.Chat(inSession).Abort(t.Context())
			require.NoError(t, err)
			b.send(t, "next").ok(t)
		},
		"preempt": func(t *testing.T, b *instance) { b.send(t, "next", chat.WithBusyPolicy(chat.Preempt)).ok(t) },
	} {
		t.Run(name, func(t *testing.T) {
			onSites(t, func(t *testing.T, s site) {
				dead := s.crash(t, "detach")
				b := s.survivor(t)
				stop(t, b)
				b.requireSettles(t, dead.Run, chat.StatusAborted)
				b.requireTurns(t, "next")
			})
		})
	}
}

func TestARunWhoseRenewalsGoUnansweredIsTakenOver(t *testing.T) {
	t.Parallel()
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		a := start(t, open(), runtime.WithLease(shortLease), runtime.WithTakeover(1))
		id, before := a.detach(t)
		a.store.deaf.Store(true)
		<-a.stopped
		a.store.deaf.Store(false)
		requireResumed(t, before, <-a.holding)
		a.outcome <- nil
		a.requireSettles(t, id, chat.StatusCompleted)
	})
}
