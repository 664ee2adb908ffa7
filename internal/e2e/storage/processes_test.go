package storage_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

func childChat(addr string, h sessionrunner.TurnHandler, opts ...runtime.Option) *chat.Chat[any] {
	st := redisstore.New(redis.NewClient(&redis.Options{Addr: addr}))
	return newAgent(agentName, st, sessionrunner.Loop[any](h), opts...).Chat(inSession)
}

// sender is a child that sends each line, and prints the reply's snapshot ID.
func sender(args []string) error {
	c, lines := childChat(args[0], count), bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		reply, err := c.Send(context.Background(), lines.Text())
		if err != nil {
			return err
		}
		fmt.Println(reply.SnapshotID)
	}
	return lines.Err()
}

// holder is a child whose one turn lasts until it reads a line. It fails unless
// its caller then hears that the lease was lost.
func holder(args []string) error {
	c := childChat(args[0], countAfter("stale", func() {
		fmt.Println("holding")
		bufio.NewScanner(os.Stdin).Scan()
	}), runtime.WithLease(time.Second))
	_, err := c.Send(context.Background(), "stale")
	if !errors.Is(err, store.ErrLeaseLost) || !errors.Is(err, chat.ErrFailed) {
		return errors.Join(errors.New("the turn did not fail with a lost lease"), err)
	}
	return nil
}

func TestTwoProcessesTakeAlternateTurns(t *testing.T) {
	t.Parallel()
	server := testrig.AnyRedis(t)
	children := []*testrig.Child{testrig.StartChild(t, "sender", server.Addr), testrig.StartChild(t, "sender", server.Addr)}
	var inputs, ids []string
	for i := range 20 {
		inputs = append(inputs, fmt.Sprint("send ", i))
		children[i%2].Send(inputs[i])
		ids = append(ids, children[i%2].Line())
	}
	for _, child := range children {
		require.NoError(t, child.Wait())
	}
	assert.Equal(t, ids, requireTurns(t, redisstore.New(server.Client(t)), inputs...))
}

func TestProcessFrozenPastItsLeaseCannotCommit(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t)
	st := redisstore.New(server.Client(t))
	agent := start(t, st, count)
	send(t, agent, "first")

	child := testrig.StartChild(t, "holder", server.Addr)
	require.Equal(t, "holding", child.Line())
	child.Freeze()
	send(t, agent, "second")
	child.Send("finish") // So that its handler returns the moment that it wakes.
	child.Thaw()

	require.NoError(t, child.Wait())
	requireTurns(t, st, "first", "second")
}
