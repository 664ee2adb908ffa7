package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/redis/go-redis/v9"

	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

const (
	serverRole = "fault-server"
	agentName  = "ledger"

	// An input is its key and how long its handler works, in nanoseconds.
	inputFormat = "%s %d"
	// A reply is the number of turns that its handler saw, and a name for that one run of it.
	replyFormat = "%d %s"
)

// defineAgent defines an agent whose custom state counts its turns. Running counts its live handlers.
func defineAgent(st store.Store, running *atomic.Int64, opts ...runtime.Option) *runtime.Agent[int] {
	return runtime.DefineCustomAgent(agentName, func(ctx context.Context, sess *sessionrunner.SessionRunner[int]) (*sessionrunner.AgentResult, error) {
		err := sess.Run(ctx, func(ctx context.Context, in *sessionrunner.AgentInput, _ sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			running.Add(1)
			defer running.Add(-1)
			var key string
			var work time.Duration
			if _, err := fmt.Sscanf(in.Message.Text(), inputFormat, &key, &work); err != nil {
				return nil, err
			}
			reply := fmt.Sprintf(replyFormat, sess.Custom(), rand.Text()[:8])
			sess.UpdateCustom(func(turns int) int { return turns + 1 })
			if work > 0 {
				if err := sess.SendModelChunk(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{ai.NewTextPart(reply)}}); err != nil {
					return nil, err
				}
				time.Sleep(work) // Deaf to ctx: the promises must not depend on a handler's manners.
			}
			sess.AddMessages(ai.NewModelTextMessage(reply))
			return nil, nil
		})
		return sess.Result(), err
	}, st, append(opts, runtime.WithLogger(slog.New(slog.DiscardHandler)))...)
}

// serve is a server process. Its arguments are Redis's address, the lease and the
// sabotage. It prints its address, answers each line of input with the number of
// running handlers, and shuts down when its input ends.
func serve(args []string) error {
	lease, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	client := redis.NewClient(&redis.Options{Addr: args[0]})
	defer client.Close()
	var st store.Store = redisstore.New(client)
	if sabotage(args[2]) == noFencing {
		st = unfenced{redisstore.New(client)}
	}
	var running atomic.Int64
	agent := defineAgent(st, &running, runtime.WithLease(lease))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: agent.Handler()}
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { _ = server.Serve(listener) }) // ends with Close
	fmt.Println(listener.Addr())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(running.Load())
	}

	ctx, cancel := context.WithTimeout(context.Background(), lease/5)
	defer cancel()
	_ = agent.Shutdown(ctx) // The deadline is meant to cut slow turns short.
	return server.Close()
}
