package main

import (
	"context"
	"iter"
	"sync"

	"github.com/turnloop-go/turnloop/admin"
)

// readers is how many sessions are read at once, and so how many are in memory.
const readers = 8

// outcomeOf is what came of reading one session.
type outcomeOf[T any] struct {
	ref   admin.Ref
	value T
	err   error
}

// readAhead yields each session's outcome in order, while the next few are under way.
func readAhead[T any](ctx context.Context, refs []admin.Ref, read func(context.Context, admin.Ref) (T, error)) iter.Seq2[int, outcomeOf[T]] {
	return func(yield func(int, outcomeOf[T]) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var queue []chan outcomeOf[T]
		for i := range refs {
			for _, ref := range refs[i+len(queue) : min(i+readers, len(refs))] {
				done := make(chan outcomeOf[T], 1)
				queue = append(queue, done)
				running.Go(func() {
					value, err := read(ctx, ref)
					done <- outcomeOf[T]{ref, value, err}
				})
			}
			if !yield(i, <-queue[0]) {
				return
			}
			queue = queue[1:]
		}
	}
}
