package storetest

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
)

var leaseChecks = []check{
	{"admits one holder", func(t *testing.T, s session) {
		held := s.bid(store.Bid{Token: newToken(), TTL: long, Label: "working"})
		require.True(t, held.Granted)
		assert.Positive(t, held.Lease.Epoch)
		for _, view := range []store.View{held, s.try(), s.read(store.Query{})} {
			assert.Equal(t, held.Lease.Epoch, view.Lease.Epoch)
			assert.Equal(t, "working", view.Lease.Label)
			assert.Greater(t, view.Lease.Remaining, long/2)
			assert.LessOrEqual(t, view.Lease.Remaining, long)
			assert.False(t, view.Lease.Stopped)
		}
		assert.False(t, s.try().Granted)
		assert.False(t, s.read(store.Query{}).Granted)
	}},
	{"goes to one of many racing bids", func(t *testing.T, s session) {
		var granted atomic.Int32
		var wg sync.WaitGroup
		for range 16 {
			wg.Go(func() {
				view, err := s.store.Acquire(t.Context(), s.key, store.Bid{Token: newToken(), TTL: long})
				if assert.NoError(t, err) && view.Granted {
					granted.Add(1)
				}
			})
		}
		wg.Wait()
		assert.EqualValues(t, 1, granted.Load())
	}},
	{"is granted again to a repeated bid", func(t *testing.T, s session) {
		s.write(0, "a")
		bid := waiter()
		bid.Query.Newest = 1
		first := s.bid(bid)
		s.enqueue(waiter())
		again := s.bid(bid)
		assert.True(t, again.Granted)
		assert.Equal(t, first.Lease.Epoch, again.Lease.Epoch)
		assert.Equal(t, []string{"a"}, again.Records)
	}},
	{"has a greater epoch each time", func(t *testing.T, s session) {
		var last int64
		next := func() string {
			token, epoch := s.hold(long)
			require.Greater(t, epoch, last)
			require.Less(t, epoch, int64(1)<<53)
			last = epoch
			return token
		}
		for range 20 {
			s.release(next())
		}
		for i := range 5 {
			s.commit(store.Change{Token: next(), At: i, Records: numbered(i, i+1), Release: true})
		}
		_, err := s.renew(next(), brief)
		require.NoError(t, err)
		s.awaitLapse()
		next()
	}},
	{"lasts as long as its last renewal says", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		stopped, err := s.renew(token, 10*long)
		require.NoError(t, err)
		assert.False(t, stopped)
		assert.Equal(t, epoch, s.lease().Epoch)
		assert.Greater(t, s.lease().Remaining, 9*long)
		assert.LessOrEqual(t, s.lease().Remaining, 10*long)

		_, err = s.renew(token, brief)
		require.NoError(t, err)
		s.awaitLapse()
	}},
	{"is renewed only by its holder", func(t *testing.T, s session) {
		_, err := s.renew(newToken(), long)
		require.ErrorIs(t, err, store.ErrLeaseLost)
		s.hold(long)
		_, err = s.renew(s.enqueue(waiter()).Token, 10*long)
		require.ErrorIs(t, err, store.ErrLeaseLost)
		assert.LessOrEqual(t, s.lease().Remaining, long)
	}},
	{"is lost on lapsing though nobody took it", func(t *testing.T, s session) {
		token, _ := s.hold(brief)
		s.awaitLapse()
		_, err := s.renew(token, long)
		require.ErrorIs(t, err, store.ErrLeaseLost)
		require.ErrorIs(t, s.tryCommit(store.Change{Token: token, Records: []string{"late"}}), store.ErrLeaseLost)
		s.requireEmpty()
	}},
	{"is released only by its holder", func(t *testing.T, s session) {
		s.release(newToken())
		old, _ := s.hold(long)
		s.release(old)
		s.requireEmpty()
		_, err := s.renew(old, long)
		require.ErrorIs(t, err, store.ErrLeaseLost)

		_, epoch := s.hold(long)
		s.release(old)
		s.release(newToken())
		assert.Equal(t, epoch, s.lease().Epoch)
	}},
	{"is asked to stop by epoch", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		s.stop(epoch + 1)
		s.stop(0)
		assert.False(t, s.lease().Stopped)

		s.stop(epoch)
		s.stop(epoch)
		for range 2 {
			stopped, err := s.renew(token, long)
			require.NoError(t, err)
			assert.True(t, stopped)
			assert.True(t, s.lease().Stopped)
		}
		assert.True(t, s.bid(store.Bid{Token: token, TTL: long}).Lease.Stopped, "a repeated bid keeps the request")
		s.commit(store.Change{Token: token, Records: []string{"last words"}, Release: true})

		s.stop(epoch)
		assert.Zero(t, s.lease())
		s.hold(long)
		s.stop(epoch)
		assert.False(t, s.lease().Stopped, "the next lease starts afresh")
	}},
	{"is not created by a stop", func(_ *testing.T, s session) {
		s.stop(1)
		s.requireEmpty()
	}},
	{"takes a new label from a commit", func(t *testing.T, s session) {
		token := newToken()
		s.bid(store.Bid{Token: token, TTL: long, Label: "first"})
		s.commit(store.Change{Token: token, Records: []string{"a"}})
		assert.Equal(t, "first", s.lease().Label)

		s.commit(store.Change{Token: token, Label: everyByte()})
		_, err := s.renew(token, long)
		require.NoError(t, err)
		assert.Equal(t, everyByte(), s.lease().Label)

		s.release(token)
		s.hold(long)
		assert.Empty(t, s.lease().Label)
	}},
}
