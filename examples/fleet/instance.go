package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/examples/internal/demo"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// fulfil is the job. Each step's result says which instance did it.
func fulfil(instance string) sessionrunner.TurnHandler {
	return func(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		var done []string
		for _, step := range []string{"reserve", "charge", "ship", "notify"} {
			by, err := sessionrunner.Step(ctx, step, func(ctx context.Context, key string) (string, error) {
				// A real step passes key to the service that it calls, as its idempotency key.
				fmt.Fprintf(os.Stdout, "%s starts %s with key %s\n", instance, step, key)
				return instance, work(ctx, step == *stall)
			})
			if err != nil {
				return nil, err
			}
			done = append(done, step+" by "+by)
		}
		turn.Session.AddMessages(ai.NewModelTextMessage(strings.Join(done, ", ")))
		return nil, nil
	}
}

func work(ctx context.Context, stall bool) error {
	if stall {
		<-ctx.Done()
		return ctx.Err()
	}
	select {
	case <-time.After(200 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serve is one instance. It prints its URL, and runs until its input is closed.
func serve(ctx context.Context, name, location string) error {
	st, closeStore, err := demo.OpenStore(ctx, location)
	if err != nil {
		return err
	}
	defer closeStore()
	agent := runtime.DefineAgent("orders", fulfil(name), st, runtime.WithTakeover(3), runtime.WithLease(2*time.Second))

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		demo.Shutdown(agent)
		return err
	}
	server := &http.Server{Handler: agent.Handler(), ReadHeaderTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { _ = server.Serve(listener) }) // It ends with Close.
	fmt.Fprintf(os.Stdout, "http://%s/agents/orders\n", listener.Addr())

	_, err = io.Copy(io.Discard, os.Stdin)
	demo.Shutdown(agent)
	return errors.Join(err, server.Close())
}
