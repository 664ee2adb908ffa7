package boltstore

import (
	"context"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/localstore"
	"github.com/turnloop-go/turnloop/store"
)

// ErrLocked means that the file is already open, in another process or in this
// one. It is a kind of [store.ErrUnavailable].
var ErrLocked = store.ErrUnavailable.Subtype("the store's file is in use")

// Store keeps sessions in a file. Make one with [Open].
type Store struct {
	local *localstore.Store
	file  *file
}

var (
	_ store.Catalog  = (*Store)(nil)
	_ store.Notifier = (*Store)(nil)
	_ store.Worklist = (*Store)(nil)
)

// Option configures [Open].
type Option func(*config)

type config struct {
	readOnly bool
}

// WithReadOnly opens an existing store without creating or changing anything. A
// missing file is [io/fs.ErrNotExist]; bids and writes are [store.ErrRefused].
func WithReadOnly() Option {
	return func(c *config) { c.readOnly = true }
}

// Open opens the store at path. If there is no file, it creates one that only
// its owner can read, in a directory that must exist. The caller must Close it.
//
// A file in use is [ErrLocked], one that is damaged or is not a store is
// [store.ErrCorrupt], and one from a later release is [store.ErrNewerFormat].
// None of them is changed.
func Open(path string, opts ...Option) (*Store, error) {
	if path == "" {
		return nil, status.Errorf(status.ErrInvalidArgument, "the store's path is empty")
	}
	var cfg config
	for _, opt := range opts {
		opt(&cfg)
	}
	f, err := openFile(path, cfg)
	if err != nil {
		return nil, err
	}
	return &Store{local: localstore.New(f), file: f}, nil
}

// Close waits for the reads and writes under way, and frees the file. Later calls
// are [store.ErrUnavailable], except that closing again does nothing.
func (s *Store) Close() error {
	s.local.Close()
	return s.file.guard(s.file.db.Close)
}

// Acquire implements [store.Store].
func (s *Store) Acquire(ctx context.Context, key store.Key, bid store.Bid) (store.View, error) {
	if s.file.db.IsReadOnly() {
		return store.View{}, s.file.errReadOnly()
	}
	return s.local.Acquire(ctx, key, bid)
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, key store.Key, token string, ttl time.Duration) (stopped bool, err error) {
	return s.local.Renew(ctx, key, token, ttl)
}

// Commit implements [store.Store]. Records and marks are on disk when it succeeds.
func (s *Store) Commit(ctx context.Context, key store.Key, change store.Change) error {
	return s.local.Commit(ctx, key, change)
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, key store.Key, token string) error {
	return s.local.Release(ctx, key, token)
}

// Stop implements [store.Store].
func (s *Store) Stop(ctx context.Context, key store.Key, epoch int64) error {
	return s.local.Stop(ctx, key, epoch)
}

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, key store.Key, query store.Query) (store.View, error) {
	return s.local.Read(ctx, key, query)
}

// Scan implements [store.Store].
func (s *Store) Scan(ctx context.Context, key store.Key, from, to int) ([]string, error) {
	return s.local.Scan(ctx, key, from, to)
}

// Sessions implements [store.Catalog].
func (s *Store) Sessions(ctx context.Context, query store.SessionQuery) (page []store.Session, next string, err error) {
	return s.local.Sessions(ctx, query)
}

// Delete implements [store.Catalog].
func (s *Store) Delete(ctx context.Context, key store.Key) (existed bool, err error) {
	return s.local.Delete(ctx, key)
}

// Listen implements [store.Notifier]. It wakes the empty topic before it returns.
func (s *Store) Listen(wake func(topic string)) (stop func()) {
	return s.local.Listen(wake)
}

// Schedule implements [store.Worklist].
func (s *Store) Schedule(ctx context.Context, job store.Job, delay time.Duration) error {
	return s.local.Schedule(ctx, job, delay)
}

// Unschedule implements [store.Worklist].
func (s *Store) Unschedule(ctx context.Context, job store.Job) error {
	return s.local.Unschedule(ctx, job)
}

// Due implements [store.Worklist].
func (s *Store) Due(ctx context.Context, agent string, limit int, postpone time.Duration) ([]store.Job, error) {
	return s.local.Due(ctx, agent, limit, postpone)
}
