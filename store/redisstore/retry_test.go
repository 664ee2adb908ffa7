package redisstore

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
)

func TestARedirectedCommandRunsOnceWhileAnotherIsTurnedAway(t *testing.T) {
	t.Parallel()
	ctx, options := t.Context(), testrig.StartCluster(t).Options()
	informed := redis.NewClusterClient(options)
	defer informed.Close()
	const waiting, moved = "a", "b"
	first, err := informed.MasterForKey(ctx, waiting)
	require.NoError(t, err)
	_, elsewhere := redis.IsMovedError(first.Get(ctx, moved).Err())
	require.True(t, elsewhere)

	outdated := redis.NewClusterClient(&redis.ClusterOptions{ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
		return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: first.Options().Addr}}}}, nil
	}})
	defer outdated.Close()
	pipe := outdated.Pipeline()
	pipe.Eval(ctx, "return redis.error_reply('TRYAGAIN later')", []string{waiting})
	count := pipe.Incr(ctx, moved)

	err = New(outdated).exec(ctx, pipe)
	assert.True(t, slotIsMoving(err), err)
	require.NoError(t, count.Err())
	assert.Equal(t, "1", informed.Get(ctx, moved).Val())
}
