package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
)

var errInterrupted = exitf(exitSignal+int(syscall.SIGINT), "interrupted")

// signals turns Ctrl-C and SIGTERM into the end of a context.
type signals struct {
	diverted atomic.Pointer[context.CancelFunc]
}

// watch returns a context that the first signal ends. A second one kills the process.
func (s *signals) watch(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	received := make(chan os.Signal, 1)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer signal.Stop(received)
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case sig := <-received:
				switch diverted := s.diverted.Load(); {
				case sig != os.Interrupt:
					cancel(exitf(exitSignal+int(syscall.SIGTERM), "terminated"))
				case diverted != nil:
					(*diverted)()
				default:
					cancel(errInterrupted)
				}
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		watcher.Wait()
	}
}

// divert makes Ctrl-C end only the returned context, until the next call.
func (s *signals) divert(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	s.diverted.Store(&cancel)
	return ctx, cancel
}
