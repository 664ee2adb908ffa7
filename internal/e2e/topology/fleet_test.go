package topology_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

const (
	patience          = time.Minute
	instances         = 3
	sessions          = 6
	sendersPerSession = 2
)

// startAgent starts an instance whose replies say which turn of the session they are.
func startAgent(t *testing.T, st store.Store, opts ...runtime.Option) *runtime.Agent[any] {
	count := func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		turn.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprint(len(turn.Session.Messages()) / 2)))
		return &sessionrunner.TurnResult{}, nil
	}
	agent := runtime.DefineAgent("counter", count, st, append(opts, runtime.WithLogger(slog.New(slog.DiscardHandler)))...)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		assert.NoError(t, agent.Shutdown(ctx))
	})
	return agent
}

// sender sends keyed turns to one session, one after another, over all instances.
type sender struct {
	name, session string
	acks          []*chat.Response[any]
	failures      []error // of attempts, which were retried
	acked         atomic.Int64
}

func (s *sender) input(n int) string { return fmt.Sprint(s.name, " send ", n) }

func (s *sender) send(ctx context.Context, agents []*runtime.Agent[any], n, at int) (*chat.Response[any], error) {
	for ; ctx.Err() == nil; at++ {
		reply, err := agents[at%len(agents)].Chat(chat.WithSessionID(s.session)).Send(ctx, s.input(n), chat.WithKey(s.input(n)))
		if err == nil {
			return reply, nil
		}
		s.failures = append(s.failures, err)
		time.Sleep(50 * time.Millisecond)
	}
	return nil, fmt.Errorf("%s was never acknowledged: %v", s.input(n), s.failures[max(len(s.failures)-3, 0):])
}

// run also repeats an earlier send now and then, as a client that missed its reply would.
func (s *sender) run(ctx context.Context, agents []*runtime.Agent[any], stop *atomic.Bool) error {
	for n := 0; !stop.Load(); n++ {
		reply, err := s.send(ctx, agents, n, n)
		if err != nil {
			return err
		}
		s.acks = append(s.acks, reply)
		if n%2 == 1 {
			again, err := s.send(ctx, agents, n-1, n)
			if err != nil {
				return err
			}
			if first := s.acks[n-1].SnapshotID; again.SnapshotID != first {
				return fmt.Errorf("%s gave %s and then %s", s.input(n-1), first, again.SnapshotID)
			}
		}
		s.acked.Add(1)
	}
	return nil
}

// runFleet keeps every session busy before, during and after disturb, and checks
// the histories against the replies. It returns the errors that senders retried.
func runFleet(t *testing.T, open func() store.Store, disturb func(), opts ...runtime.Option) (retried []error) {
	t.Helper()
	var agents []*runtime.Agent[any]
	for range instances {
		agents = append(agents, startAgent(t, open(), opts...))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	var stop atomic.Bool
	var senders []*sender
	for i := range sessions * sendersPerSession {
		s := &sender{name: fmt.Sprint("sender ", i), session: fmt.Sprint("session ", i/sendersPerSession)}
		senders = append(senders, s)
		running.Go(func() { assert.NoError(t, s.run(ctx, agents, &stop)) })
	}
	awaitProgress(t, senders)
	disturb()
	awaitProgress(t, senders)
	stop.Store(true)
	running.Wait()

	cold, turns := startAgent(t, open()), 0
	for i := 0; i < len(senders); i += sendersPerSession {
		turns += requireHistory(t, cold, senders[i:i+sendersPerSession])
	}
	for _, s := range senders {
		retried = append(retried, s.failures...)
	}
	t.Logf("%d turns, %d attempts retried", turns, len(retried))
	return retried
}

func awaitProgress(t *testing.T, senders []*sender) {
	t.Helper()
	goals := make([]int64, len(senders))
	for i, s := range senders {
		goals[i] = s.acked.Load() + 6
	}
	for i, s := range senders {
		require.Eventually(t, func() bool { return s.acked.Load() >= goals[i] }, patience, 10*time.Millisecond, "%s is stuck", s.name)
	}
}

// requireHistory checks that a session holds just the acknowledged turns, each
// where its reply said, and each sender's in order. It returns their number.
func requireHistory(t *testing.T, agent *runtime.Agent[any], senders []*sender) (turns int) {
	t.Helper()
	head, err := agent.Chat(chat.WithSessionID(senders[0].session)).Snapshot(t.Context())
	require.NoError(t, err)
	positions := map[string]int{}
	for i := 0; i < len(head.Messages); i += 2 {
		_, doubled := positions[head.Messages[i].Text()]
		require.False(t, doubled, "%s is doubled", head.Messages[i].Text())
		positions[head.Messages[i].Text()] = i / 2
	}
	for _, s := range senders {
		last := -1
		for n, ack := range s.acks {
			at, kept := positions[s.input(n)]
			require.True(t, kept, "%s is lost", s.input(n))
			require.Greater(t, at, last, "%s is out of order", s.input(n))
			require.Equal(t, fmt.Sprint(at), ack.Text(), "%s saw another history", s.input(n))
			last = at
		}
		turns += len(s.acks)
	}
	require.Len(t, head.Messages, 2*turns)
	return turns
}
