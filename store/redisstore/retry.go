package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"github.com/redis/go-redis/v9"

	"github.com/turnloop-go/turnloop/internal/backoff"
	"github.com/turnloop-go/turnloop/store"
)

// migrationPatience bounds the wait for a slot that is moving between a cluster's nodes.
const migrationPatience = 10 * time.Second

var migrationBackoff = backoff.Policy{Min: 4 * time.Millisecond, Max: 100 * time.Millisecond}

// persist makes a call, again while its slot is moving, and classifies its error.
// Both nodes turn a session's scripts away, without running them, until the
// whole slot has moved: see [scriptCall].
func (s *Store) persist(ctx context.Context, call func() error) error {
	start := time.Now()
	for retry := 0; ctx.Err() == nil; retry++ {
		err := call()
		if err == nil {
			return nil
		}
		if s.cannotFollow(err) {
			return status.Errorf(store.ErrRefused, "this Redis is a cluster, and needs a client from redis.NewClusterClient: %w", err)
		}
		failure := classify(ctx, err)
		if cluster, ok := s.client.(*redis.ClusterClient); ok && errors.Is(failure, store.ErrUnavailable) && !redis.IsTryAgainError(err) {
			cluster.ReloadState(ctx) // a dead master sends no redirection
		}
		if !slotIsMoving(err) || time.Since(start) > migrationPatience {
			return failure
		}
		_ = backoff.Sleep(ctx, migrationBackoff.Delay(retry)) // The loop checks ctx.
	}
	return ctx.Err()
}

// slotIsMoving counts redirections too, since the client follows only a few.
func slotIsMoving(err error) bool {
	return isRedirection(err) || redis.IsTryAgainError(err)
}

func isRedirection(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, asked := redis.IsAskError(err)
	return moved || asked
}

// exec sends a pipeline, and returns its first error.
func (s *Store) exec(ctx context.Context, pipe redis.Pipeliner) error {
	if _, cluster := s.client.(*redis.ClusterClient); cluster {
		cmds := pipe.Cmds()
		for i, cmd := range cmds {
			cmds[i] = redirectable{cmd}
		}
		pipe.Discard()
		if err := pipe.BatchProcess(ctx, cmds...); err != nil {
			return err
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}

// redirectable is a command that stops a cluster client from repeating its batch once it has been
// redirected. The client would send it to two nodes at once, and both replies would race to fill it.
// go-redis mends that in 9.24, which needs Go 1.26.
type redirectable struct{ redis.Cmder }

func (c redirectable) NoRetry() bool { return isRedirection(c.Err()) }

// cannotFollow reports whether a client that knows nothing of clusters was sent to another node.
func (s *Store) cannotFollow(err error) bool {
	switch s.client.(type) {
	case *redis.Client, *redis.Ring:
		_, moved := redis.IsMovedError(err)
		return moved
	}
	return false
}
