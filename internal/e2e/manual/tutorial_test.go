package manual_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/agenttest"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/flows/memory"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

type Customer struct {
	Name  string `json:"name"`
	Email string `json:"email" memory:"optional"`
}

type Refund struct {
	Order string `json:"order"`
}

func defineSupport(g *genkit.Genkit, st store.Store) *runtime.Agent[any] {
	refund := genkit.DefineTool(g, "refund", "Refunds an order.", func(ctx *ai.ToolContext, in Refund) (string, error) {
		if !ctx.IsResumed() { // Pause the turn, and ask.
			return "", ctx.Interrupt(&ai.InterruptOptions{Metadata: map[string]any{"question": "Refund order " + in.Order + "?"}})
		}
		return "Order " + in.Order + " has been refunded.", nil
	})

	turn := flows.Model(g, ai.WithSystem("You are a shop's support agent."), ai.WithTools(refund))
	turn = memory.With(turn, memory.Facts[Customer](g, "customer"))
	return runtime.DefineAgent("support", turn, st, runtime.WithGenkit(g))
}

func serve(ctx context.Context, g *genkit.Genkit, redisAddr string, listener net.Listener) error {
	rdb := redis.NewClient(&redis.Options{Addr: redisAddr}) // github.com/redis/go-redis/v9
	defer rdb.Close()
	agent := defineSupport(g, redisstore.New(rdb))

	server := &http.Server{Handler: agent.Handler(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done(): // From signal.NotifyContext, say.
	}

	// The agent stops first, so that running turns still reach their callers.
	deadline, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return errors.Join(agent.Shutdown(deadline), server.Shutdown(deadline))
}

func refundOrder(ctx context.Context, first, second string) (*chat.Response[any], error) {
	session := chat.WithSessionID("alice-1")
	if _, err := chat.Remote[any](first+"/agents/support", session).Send(ctx, "I am Alice. Refund order 42."); err != nil {
		return nil, err
	}

	c := chat.Remote[any](second+"/agents/support", session)
	head, err := c.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	waiting := head.Interrupts() // The first reply's Interrupts are the same.
	if len(waiting) == 0 {
		return nil, errors.New("the model asked for no refund")
	}
	return c.SendInput(ctx, waiting[0].Restart(nil)) // Or Respond("Declined."), which skips the tool.
}

func TestTheTutorialsBot(t *testing.T) {
	server := testrig.AnyRedis(t)
	start := func(script ...agenttest.Reply) (url string, _ *agenttest.Model) {
		g := genkit.Init(t.Context(), genkit.WithDefaultModel("test/model"))
		model := agenttest.DefineModel(t, g, "test/model", script...)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		stopped := make(chan error)
		go func() { stopped <- serve(t.Context(), g, server.Addr, listener) }()
		t.Cleanup(func() {
			http.DefaultClient.CloseIdleConnections()
			assert.NoError(t, <-stopped)
		})
		return "http://" + listener.Addr().String(), model
	}
	first, _ := start(agenttest.Text(`{"name":"Alice"}`), agenttest.ToolCall("refund", Refund{"42"}))
	second, model := start(agenttest.Text("Done."))

	reply, err := refundOrder(t.Context(), first, second)
	require.NoError(t, err)
	assert.Equal(t, "Done.", reply.Text())
	told := model.Requests()[0].Messages
	assert.Contains(t, told[0].Text(), "Alice", "the second instance has what the first one learnt")
	assert.Equal(t, "Order 42 has been refunded.", told[len(told)-1].Content[0].ToolResponse.Output)
}
