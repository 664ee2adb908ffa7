package redisstore

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"
)

// migrationPatience bounds the wait for a slot that is moving between a cluster's nodes.
const migrationPatience = 10 * time.Second

// persist makes a call, again while its slot is moving, and classifies its error.
// Some of a session's keys never exist, so both nodes turn its scripts away,
// without running them, until the whole slot has moved.
func persist(ctx context.Context, call func() error) error {
	start := time.Now()
	for pause := 4 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 100*time.Millisecond) {
		err := call()
		if err == nil {
			return nil
		}
		if !slotIsMoving(err) || time.Since(start) > migrationPatience {
			return classify(ctx, err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// slotIsMoving counts redirections too, since the client follows only a few.
func slotIsMoving(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, asked := redis.IsAskError(err)
	return moved || asked || redis.IsTryAgainError(err)
}
