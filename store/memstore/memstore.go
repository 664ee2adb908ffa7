package memstore

import (
	"context"
	"time"

	"github.com/turnloop-go/turnloop/internal/localstore"
	"github.com/turnloop-go/turnloop/store"
)

// Store keeps sessions in memory. Make one with [New].
type Store struct {
	local *localstore.Store
}

var (
	_ store.Catalog  = (*Store)(nil)
	_ store.Notifier = (*Store)(nil)
	_ store.Worklist = (*Store)(nil)
)

// Option configures [New].
type Option func(*memory)

// New returns an empty store.
func New(opts ...Option) *Store {
	mem := newMemory()
	for _, opt := range opts {
		opt(mem)
	}
	return &Store{local: localstore.New(mem)}
}

// Acquire implements [store.Store].
func (s *Store) Acquire(ctx context.Context, key store.Key, bid store.Bid) (store.View, error) {
	return s.local.Acquire(ctx, key, bid)
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, key store.Key, token string, ttl time.Duration) (stopped bool, err error) {
	return s.local.Renew(ctx, key, token, ttl)
}

// Commit implements [store.Store].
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
