package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// audit has each session take one more turn, and then reads it from Redis with an
// instance that has cached nothing.
func audit(w *workload, client *redis.Client) []*history {
	agent := defineAgent(redisstore.New(client), new(atomic.Int64))
	defer func() { _ = agent.Shutdown(context.Background()) }() // It has run no turns.

	var all []*history
	var readers sync.WaitGroup
	slots := make(chan struct{}, w.cfg.sessions)
	for _, id := range slices.Sorted(maps.Keys(w.sessions)) {
		h := w.sessions[id]
		all = append(all, h)
		slots <- struct{}{}
		readers.Go(func() {
			defer func() { <-slots }()
			w.send(h, "last", 0, false)
			h.unreadable = h.load(w.ctx, agent.Chat(chat.WithSessionID(id)))
		})
	}
	readers.Wait()
	return all
}

func (h *history) load(ctx context.Context, c *chat.Chat[int]) error {
	var listErr error
	h.snapshots, listErr = c.Snapshots(ctx)
	head, err := c.Snapshot(ctx)
	if err := errors.Join(listErr, err); err != nil {
		return err
	}
	if len(head.Messages) != 2*head.State {
		return fmt.Errorf("its state counts %d turns, but it has %d messages", head.State, len(head.Messages))
	}
	for pair := range slices.Chunk(head.Messages, 2) {
		h.turns = append(h.turns, turn{input: pair[0].Text(), reply: pair[1].Text()})
	}
	return nil
}
