package localstore

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/store"
)

// Store is a [store.Catalog], a [store.Notifier] and a [store.Worklist] for one process.
type Store struct {
	backend   Backend
	sessions  table
	epochs    epochs
	listeners listeners
	jobs      worklist
	posts     postIndex
	closed    atomic.Bool

	restoring     sync.Mutex // Guards postsRestored. It is taken around a session's lock.
	postsRestored bool
}

// New returns a store that is the backend's only user.
func New(backend Backend) *Store {
	keeper, _ := backend.(JobKeeper)
	return &Store{backend: backend, jobs: worklist{due: map[store.Job]time.Time{}, keeper: keeper}}
}

// Close makes later calls fail with [store.ErrUnavailable], and wakes the
// listeners so that they find out. Calls under way may still use the backend.
func (s *Store) Close() {
	s.closed.Store(true)
	s.listeners.wake("")
}

// Listen implements [store.Notifier]. It wakes the empty topic before it returns.
func (s *Store) Listen(wake func(topic string)) (stop func()) {
	stop = s.listeners.add(wake)
	wake("")
	return stop
}

// Acquire implements [store.Store].
func (s *Store) Acquire(ctx context.Context, key store.Key, bid store.Bid) (view store.View, err error) {
	if bid.Token == "" || bid.TTL <= 0 {
		return view, status.Errorf(status.ErrInvalidArgument, "a bid needs a token and a positive TTL")
	}
	err = s.with(ctx, key, func(sess *session, now time.Time) error {
		granted := sess.admits(bid)
		if !granted {
			bid.Query.Newest = 0
		}
		// Reading comes first, so that a failure leaves no lease or ticket behind.
		found, err := s.query(sess, bid.Query, now)
		if err != nil {
			return err
		}
		if granted {
			sess.grant(bid, &s.epochs, now)
		} else if err := sess.queue.join(bid, now); err != nil {
			return err
		}
		view = found
		view.Granted, view.Lease, view.Followed = granted, sess.lease.view(now), granted && !sess.followed.IsZero()
		return nil
	})
	return view, err
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, key store.Key, token string, ttl time.Duration) (stopped bool, err error) {
	if ttl <= 0 {
		return false, status.Errorf(status.ErrInvalidArgument, "a renewal needs a positive TTL, not %v", ttl)
	}
	err = s.with(ctx, key, func(sess *session, now time.Time) error {
		if !sess.heldBy(token) {
			return errLeaseLost()
		}
		sess.lease.expires = now.Add(ttl)
		stopped = sess.lease.stopped
		return nil
	})
	return stopped, err
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, key store.Key, token string) error {
	return s.with(ctx, key, func(sess *session, now time.Time) error {
		if sess.heldBy(token) {
			_ = s.touch(sess, now) // The lease must end even if the backend fails.
			sess.lease = nil
			sess.wake(key.Tag)
		}
		sess.queue.leave(token)
		return nil
	})
}

// Stop implements [store.Store].
func (s *Store) Stop(ctx context.Context, key store.Key, epoch int64) error {
	return s.with(ctx, key, func(sess *session, _ time.Time) error {
		if sess.lease != nil && sess.lease.epoch == epoch {
			sess.lease.stopped = true
			sess.wake(sess.lease.token)
		}
		return nil
	})
}

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, key store.Key, query store.Query) (view store.View, err error) {
	err = s.with(ctx, key, func(sess *session, now time.Time) error {
		view, err = s.query(sess, query, now)
		return err
	})
	return view, err
}

// Scan implements [store.Store].
func (s *Store) Scan(ctx context.Context, key store.Key, from, to int) (records []string, err error) {
	err = s.with(ctx, key, func(sess *session, now time.Time) error {
		if from >= to {
			return nil
		}
		header, _, err := s.load(sess, nil, now)
		if err != nil {
			return err
		}
		if from < 0 || to > header.Len {
			return status.PublicErrorf(store.ErrDataMissing,
				"session data is missing: records %d to %d were asked for, and the log has %d", from, to-1, header.Len)
		}
		records, err = s.backend.Records(key, from, to)
		return err
	})
	return records, err
}

// shortLog is the most records that a session can have for listing its marks to be cheap.
const shortLog = 32

// query notes a follower only for [store.View.Followed]: a wake-up within a process
// is so cheap that every session gets them.
func (s *Store) query(sess *session, query store.Query, now time.Time) (store.View, error) {
	if until := now.Add(query.Follow); query.Follow > 0 && until.After(sess.followed) {
		sess.followed = until
	}
	header, marks, err := s.load(sess, query.Marks, now)
	if err != nil {
		return store.View{}, err
	}
	view := store.View{
		Lease:     sess.lease.view(now),
		SessionID: header.SessionID,
		Head:      header.Head,
		Len:       header.Len,
		Marks:     marks,
	}
	if from := max(header.Len-max(query.Newest, 0), query.Since, 0); from < header.Len {
		if view.Records, err = s.backend.Records(sess.key, from, header.Len); err != nil {
			return store.View{}, err
		}
	}
	if query.Prefix != "" && header.Len <= shortLog {
		all, err := s.backend.Marks(sess.key, now)
		view.Unmarked = err == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(all)), func(name string) bool { return strings.HasPrefix(name, query.Prefix) })
	}
	view.Events, view.More = sess.events.after(query.Epoch, query.After, now)
	return view, nil
}

func (s *Store) ready(ctx context.Context) error {
	if s.closed.Load() {
		return status.PublicErrorf(store.ErrUnavailable, "the store is closed")
	}
	return ctx.Err()
}

// with runs step alone on the session, rid of all that has lapsed, and then sends
// the wake-ups that are due, outside the session's lock.
func (s *Store) with(ctx context.Context, key store.Key, step func(sess *session, now time.Time) error) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	sess := s.sessions.enter(key)
	defer s.sessions.leave(sess)
	topics, err := sess.run(step)
	s.listeners.wake(topics...)
	return err
}
