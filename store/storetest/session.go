package storetest

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
)

const (
	long     = time.Hour              // never lapses during a check
	brief    = 100 * time.Millisecond // may lapse at any moment
	patience = time.Minute            // bounds a wait for what must happen
	interval = 5 * time.Millisecond   // between polls
)

// session drives one key of a store. A method that returns no error fails the test on one.
type session struct {
	t     *testing.T
	store store.Store
	key   store.Key
}

func newSession(t *testing.T, st store.Store) session {
	return session{t, st, store.Key{Agent: "agent", Owner: "owner", Tag: uuid.NewString()[:13]}}
}

func newToken() string { return rand.Text() }

// waiter returns a bid that takes a lasting ticket in a roomy queue.
func waiter() store.Bid { return store.Bid{Token: newToken(), TTL: long, Queue: 100} }

// numbered returns distinct records for positions from to to.
func numbered(from, to int) []string {
	var records []string
	for i := from; i < to; i++ {
		records = append(records, fmt.Sprint("record ", i))
	}
	return records
}

func (s session) bid(bid store.Bid) store.View {
	s.t.Helper()
	view, err := s.store.Acquire(s.t.Context(), s.key, bid)
	require.NoError(s.t, err)
	return view
}

// try bids once, without a ticket.
func (s session) try() store.View {
	s.t.Helper()
	return s.bid(store.Bid{Token: newToken(), TTL: long})
}

// hold takes the lease, which must be free.
func (s session) hold(ttl time.Duration) (token string, epoch int64) {
	s.t.Helper()
	token = newToken()
	view := s.bid(store.Bid{Token: token, TTL: ttl})
	require.True(s.t, view.Granted, "the lease should be free")
	return token, view.Lease.Epoch
}

// enqueue makes a bid that must wait.
func (s session) enqueue(bid store.Bid) store.Bid {
	s.t.Helper()
	require.False(s.t, s.bid(bid).Granted, "the bid should wait")
	return bid
}

func (s session) renew(token string, ttl time.Duration) (stopped bool, err error) {
	return s.store.Renew(s.t.Context(), s.key, token, ttl)
}

func (s session) release(token string) {
	s.t.Helper()
	require.NoError(s.t, s.store.Release(s.t.Context(), s.key, token))
}

func (s session) stop(epoch int64) {
	s.t.Helper()
	require.NoError(s.t, s.store.Stop(s.t.Context(), s.key, epoch))
}

func (s session) tryCommit(change store.Change) error {
	return s.store.Commit(s.t.Context(), s.key, change)
}

func (s session) commit(change store.Change) {
	s.t.Helper()
	require.NoError(s.t, s.tryCommit(change))
}

// write appends records under a lease of its own.
func (s session) write(at int, records ...string) {
	s.t.Helper()
	token, _ := s.hold(long)
	s.commit(store.Change{Token: token, At: at, Records: records, SessionID: "id", Head: "head", Release: true})
}

func (s session) read(query store.Query) store.View {
	s.t.Helper()
	view, err := s.store.Read(s.t.Context(), s.key, query)
	require.NoError(s.t, err)
	return view
}

func (s session) lease() store.Lease {
	s.t.Helper()
	return s.read(store.Query{}).Lease
}

func (s session) marks(names ...string) []string {
	s.t.Helper()
	return s.read(store.Query{Marks: names}).Marks
}

func (s session) scan(from, to int) []string {
	s.t.Helper()
	records, err := s.store.Scan(s.t.Context(), s.key, from, to)
	require.NoError(s.t, err)
	return records
}

func (s session) log() []string {
	s.t.Helper()
	return s.scan(0, s.read(store.Query{}).Len)
}

// await polls on the test's own goroutine, so that done may fail the test.
func (s session) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(interval) {
		require.True(s.t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

func (s session) awaitLapse() {
	s.t.Helper()
	s.await("the lease to lapse", func() bool { return s.lease().Epoch == 0 })
}

// outlast returns once more than d has passed on the store's own clock.
func (s session) outlast(d time.Duration) {
	s.t.Helper()
	timer := newSession(s.t, s.store)
	timer.hold(d + 2*interval)
	timer.awaitLapse()
}

// requireEmpty checks that the session reads as an unknown one.
func (s session) requireEmpty() {
	s.t.Helper()
	view := s.read(store.Query{Newest: 10, Marks: []string{"mark"}, Epoch: 1})
	require.Equal(s.t, []string{""}, view.Marks)
	require.Empty(s.t, view.Records)
	require.Empty(s.t, view.Events)
	view.Marks, view.Records, view.Events = nil, nil, nil
	require.Zero(s.t, view)
}
