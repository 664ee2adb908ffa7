package storetest

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
)

var commitChecks = []check{
	{"applies every part", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		s.commit(fullChange(token, 0, "a", "b"))
		view := s.read(store.Query{Newest: 5, Marks: []string{"mark"}, Epoch: epoch})
		assert.Equal(t, store.View{
			SessionID: "id a", Head: "head a", Len: 2, Records: []string{"a", "b"},
			Marks: []string{"mark a"}, Events: []store.Event{{Seq: 1, Data: "event a"}},
		}, view)
	}},
	{"keeps the lease unless told to release it", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		s.commit(store.Change{Token: token, Records: []string{"a"}})
		assert.Equal(t, epoch, s.lease().Epoch)
		s.commit(store.Change{Token: token, Release: true})
		assert.Zero(t, s.lease())
		require.ErrorIs(t, s.tryCommit(fullChange(token, 1, "b")), store.ErrLeaseLost)
	}},
	{"moves the head only with records", func(t *testing.T, s session) {
		token, _ := s.hold(long)
		s.commit(store.Change{Token: token, Records: []string{"a"}, SessionID: "one", Head: "h1"})
		s.commit(store.Change{Token: token, At: 7, SessionID: "two", Head: "h2", Marks: []store.Mark{{Name: "m", Value: "v"}}})
		view := s.read(store.Query{})
		assert.Equal(t, []any{"one", "h1", 1}, []any{view.SessionID, view.Head, view.Len})

		s.commit(store.Change{Token: token, At: 1, Records: []string{"b"}, SessionID: "three"})
		view = s.read(store.Query{})
		assert.Equal(t, []any{"three", "", 2}, []any{view.SessionID, view.Head, view.Len})
	}},
	{"needs the lease", func(t *testing.T, s session) {
		for _, token := range []string{newToken(), ""} {
			require.ErrorIs(t, s.tryCommit(fullChange(token, 0, "a")), store.ErrLeaseLost)
		}
		s.requireEmpty()
		s.hold(long)
		for _, token := range []string{newToken(), "", s.enqueue(waiter()).Token} {
			s.requireUnchanged(fullChange(token, 0, "a"), store.ErrLeaseLost)
		}
	}},
	{"fences a writer whose lease was taken", func(_ *testing.T, s session) {
		stale, _ := s.hold(brief)
		s.awaitLapse()
		token, _ := s.hold(long)
		late := fullChange(stale, 0, "late")
		s.requireUnchanged(late, store.ErrLeaseLost)
		late.Records = nil
		s.requireUnchanged(late, store.ErrLeaseLost)
		s.commit(fullChange(token, 0, "on time"))
	}},
	{"conflicts at any other length", func(_ *testing.T, s session) {
		s.write(0, "a", "b")
		token, _ := s.hold(long)
		for _, at := range []int{0, 1, 3, 1000} {
			s.requireUnchanged(fullChange(token, at, "c"), store.ErrConflict)
		}
		s.commit(fullChange(token, 2, "c"))
	}},
	{"can be repeated", func(_ *testing.T, s session) {
		token, _ := s.hold(long)
		change := store.Change{Token: token, Records: []string{"a", "b"}}
		s.commit(change)
		s.requireUnchanged(change, nil)
	}},
	{"can be repeated after another writer moved on", func(_ *testing.T, s session) {
		token, _ := s.hold(long)
		change := fullChange(token, 0, "a", "b")
		s.commit(change)
		s.requireUnchanged(change, nil)

		token, _ = s.hold(long)
		s.commit(fullChange(token, 2, "c"))
		s.hold(long)
		s.requireUnchanged(change, nil)
	}},
	{"with Force revokes the lease", func(t *testing.T, s session) {
		token, _ := s.hold(long)
		next := s.enqueue(waiter())
		s.commit(store.Change{Force: true, Records: []string{"a"}, SessionID: "id", Head: "forced", Marks: []store.Mark{{Name: "m", Value: "v"}}})
		assert.Zero(t, s.lease())
		assert.Equal(t, "forced", s.read(store.Query{}).Head)
		assert.Equal(t, []string{"v"}, s.marks("m"))

		_, err := s.renew(token, long)
		require.ErrorIs(t, err, store.ErrLeaseLost)
		s.requireUnchanged(fullChange(token, 1, "b"), store.ErrLeaseLost)
		s.requireServed(next)
	}},
	{"with Force revokes nothing on a repeat or a conflict", func(_ *testing.T, s session) {
		change := store.Change{Force: true, Records: []string{"a"}}
		s.commit(change)
		s.hold(long)
		s.requireUnchanged(change, nil)
		s.requireUnchanged(store.Change{Force: true, Records: []string{"b"}}, store.ErrConflict)
	}},
	{"has one winner when Force races the holder", func(t *testing.T, s session) {
		for at := range 20 {
			token, _ := s.hold(long)
			var held, forced error
			var wg sync.WaitGroup
			wg.Go(func() { held = s.tryCommit(fullChange(token, at, fmt.Sprint("held ", at))) })
			wg.Go(func() {
				forced = s.tryCommit(store.Change{Force: true, At: at, Records: []string{fmt.Sprint("forced ", at)}})
			})
			wg.Wait()
			winner := "held "
			if held == nil {
				require.ErrorIs(t, forced, store.ErrConflict)
			} else {
				winner = "forced "
				require.NoError(t, forced)
				require.True(t, errors.Is(held, store.ErrLeaseLost) || errors.Is(held, store.ErrConflict), "got %v", held)
			}
			require.Equal(t, []string{fmt.Sprint(winner, at)}, s.log()[at:])
		}
	}},
	{"loses nothing between racing writers", func(t *testing.T, s session) {
		const writers, turns = 6, 8
		var wg sync.WaitGroup
		for range writers {
			wg.Go(func() {
				for range turns {
					assert.NoError(t, s.takeTurn())
				}
			})
		}
		defer wg.Wait()
		s.await("the writers", func() bool {
			view := s.read(store.Query{Newest: 1, Marks: []string{"mark"}})
			if view.Len > 0 {
				last := numbered(view.Len-1, view.Len)[0]
				require.Equal(t, []string{last}, view.Records, "a view is of one instant")
				require.Equal(t, "head "+last, view.Head, "a view is of one instant")
				require.Equal(t, []string{"mark " + last}, view.Marks, "a view is of one instant")
			}
			return view.Len == writers*turns || t.Failed()
		})
		assert.Equal(t, numbered(0, writers*turns), s.log())
	}},
}

// fullChange uses every part of a change, with values named after its first record.
func fullChange(token string, at int, records ...string) store.Change {
	name := records[0]
	return store.Change{
		Token: token, At: at, Records: records, SessionID: "id " + name, Head: "head " + name,
		Marks: []store.Mark{{Name: "mark", Value: "mark " + name}},
		Event: store.Event{Seq: 1, Data: "event " + name}, EventTTL: long,
		Label: "label " + name, Release: true,
	}
}

// requireUnchanged checks that the change gives want, which may be nil, and has no effect.
func (s session) requireUnchanged(change store.Change, want error) {
	s.t.Helper()
	query := store.Query{Newest: 100, Marks: []string{"mark"}, Epoch: s.lease().Epoch}
	before := s.read(query)
	require.ErrorIs(s.t, s.tryCommit(change), want)
	after := s.read(query)
	before.Lease.Remaining, after.Lease.Remaining = 0, 0
	require.Equal(s.t, before, after)
}

// takeTurn waits in line and appends the next numbered record. Any goroutine may call it.
func (s session) takeTurn() error {
	bid := waiter()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(interval) {
		view, err := s.store.Acquire(s.t.Context(), s.key, bid)
		if err != nil {
			return err
		}
		if view.Granted {
			return s.tryCommit(fullChange(bid.Token, view.Len, numbered(view.Len, view.Len+1)...))
		}
	}
	return errors.New("gave up waiting for the lease")
}
