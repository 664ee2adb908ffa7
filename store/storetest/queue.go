package storetest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
)

var queueChecks = []check{
	{"serves in order of arrival", func(_ *testing.T, s session) {
		holder, _ := s.hold(long)
		var line []store.Bid
		for range 12 {
			line = append(line, s.enqueue(waiter()))
		}
		s.release(holder)
		s.requireServed(line...)
	}},
	{"keeps a free lease for the first in line", func(t *testing.T, s session) {
		holder, _ := s.hold(long)
		early := s.enqueue(waiter())
		s.release(holder)
		view := s.try()
		assert.False(t, view.Granted)
		assert.Zero(t, view.Lease)
		s.requireServed(early, s.enqueue(waiter()))
	}},
	{"gives no ticket to a bid without Queue", func(_ *testing.T, s session) {
		holder, _ := s.hold(long)
		s.enqueue(store.Bid{Token: newToken(), TTL: long})
		s.release(holder)
		s.hold(long)
	}},
	{"is bounded", func(t *testing.T, s session) {
		holder, _ := s.hold(long)
		bid := func() store.Bid { return store.Bid{Token: newToken(), TTL: long, Queue: 2} }
		a, b, c := s.enqueue(bid()), s.enqueue(bid()), bid()
		_, err := s.store.Acquire(t.Context(), s.key, c)
		require.ErrorIs(t, err, store.ErrQueueFull)
		s.enqueue(b) // a refresh needs no room
		assert.False(t, s.try().Granted)

		s.release(a.Token)
		d := s.enqueue(bid())
		s.release(holder)
		s.requireServed(b, d)
	}},
	{"puts First ahead even when full", func(_ *testing.T, s session) {
		holder, _ := s.hold(long)
		bid := func(first bool) store.Bid {
			return s.enqueue(store.Bid{Token: newToken(), TTL: long, Queue: 2, First: first})
		}
		a, b, c, d := bid(false), bid(false), bid(true), bid(true)
		s.release(holder)
		s.requireServed(c, d, a, b)
	}},
	{"grants a free lease to First at once", func(t *testing.T, s session) {
		holder, _ := s.hold(long)
		plain := s.enqueue(waiter())
		s.release(holder)
		urgent := waiter()
		urgent.First = true
		require.True(t, s.bid(urgent).Granted)
		s.release(urgent.Token)
		s.requireServed(plain)
	}},
	{"forgets a released ticket", func(_ *testing.T, s session) {
		holder, _ := s.hold(long)
		a, b, c := s.enqueue(waiter()), s.enqueue(waiter()), s.enqueue(waiter())
		s.release(a.Token)
		s.release(a.Token)
		s.enqueue(a)
		s.release(holder)
		s.requireServed(b, c, a)
	}},
	{"lets tickets lapse side by side", func(_ *testing.T, s session) {
		holder, _ := s.hold(long)
		for range 30 {
			s.enqueue(store.Bid{Token: newToken(), TTL: brief, Queue: 100})
		}
		alive := s.enqueue(waiter())
		s.outlast(brief)
		s.release(holder)
		s.requireServed(alive)
	}},
	{"does not count lapsed tickets", func(_ *testing.T, s session) {
		holder, _ := s.hold(long)
		lapsed := s.enqueue(store.Bid{Token: newToken(), TTL: brief, Queue: 1})
		s.outlast(brief)
		next := s.enqueue(store.Bid{Token: newToken(), TTL: long, Queue: 1})
		lapsed.TTL, lapsed.Queue = long, 2
		s.enqueue(lapsed)
		s.release(holder)
		s.requireServed(next, lapsed)
	}},
	{"keeps a ticket as long as its last refresh says", func(_ *testing.T, s session) {
		holder, _ := s.hold(long)
		kept := s.enqueue(store.Bid{Token: newToken(), TTL: brief, Queue: 100})
		kept.TTL = long
		s.enqueue(kept)
		dropped := s.enqueue(waiter())
		last := s.enqueue(waiter())
		dropped.TTL = brief
		s.enqueue(dropped)
		s.outlast(brief)
		s.release(holder)
		s.requireServed(kept, last)
	}},
	{"outlives a lapsed lease", func(_ *testing.T, s session) {
		holder, _ := s.hold(long)
		a, b := s.enqueue(waiter()), s.enqueue(waiter())
		_, err := s.renew(holder, brief)
		require.NoError(s.t, err)
		s.awaitLapse()
		s.requireServed(a, b)
	}},
}

// requireServed checks that the free lease goes to exactly these tickets, in this
// order, although the later ones always ask first.
func (s session) requireServed(line ...store.Bid) {
	s.t.Helper()
	for i, next := range line {
		for _, behind := range slices.Backward(line[i+1:]) {
			s.enqueue(behind)
		}
		require.True(s.t, s.bid(next).Granted, "ticket %d should be first in line", i)
		s.release(next.Token)
	}
	require.True(s.t, s.try().Granted, "no ticket should be left")
}
