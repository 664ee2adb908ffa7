package runtime_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func ExampleDefineCustomAgent() {
	type Tally struct{ Turns int }
	agent := runtime.DefineCustomAgent("counter",
		func(ctx context.Context, sess *sessionrunner.SessionRunner[Tally]) (*sessionrunner.AgentResult, error) {
			err := sess.Run(ctx, func(_ context.Context, in *sessionrunner.AgentInput, _ sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
				sess.UpdateCustom(func(t Tally) Tally { return Tally{t.Turns + 1} })
				sess.AddMessages(ai.NewModelTextMessage(fmt.Sprintf("turn %d: %s", sess.Custom().Turns, in.Message.Text())))
				return nil, nil
			})
			return sess.Result(), err
		}, memstore.New())

	for _, text := range []string{"hello", "again"} {
		reply, err := agent.Chat(chat.WithSessionID("s1")).Send(context.Background(), text)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(reply.Text())
	}
	// Output:
	// turn 1: hello
	// turn 2: again
}

func greet(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	turn.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprintf("%s's turn %d", turn.Session.Owner(), turn.TurnIndex+1)))
	return nil, nil
}

func ExampleAgent_Handler() {
	agent := runtime.DefineAgent("greeter", greet, memstore.New(), runtime.WithOwner(func(ctx context.Context) (string, error) {
		user, _ := core.FromContext(ctx)["user"].(string)
		return user, nil
	}))
	server := httptest.NewServer(agent.Handler(runtime.WithContextProviders(func(_ context.Context, req core.RequestData) (core.ActionContext, error) {
		return core.ActionContext{"user": req.Headers["x-user"]}, nil // A real one verifies a token.
	})))
	defer server.Close()

	for _, user := range []string{"alice", "bob", "alice"} { // One session ID, and a session each.
		c := chat.Remote[any](server.URL+"/agents/greeter", chat.WithSessionID("s1"), chat.WithHeader("X-User", user))
		reply, err := c.Send(context.Background(), "hello")
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(reply.Text())
	}
	// Output:
	// alice's turn 1
	// bob's turn 1
	// alice's turn 2
}

func ExampleWithTakeover() {
	st, paid := memstore.New(), make(chan struct{})
	instance := func(name string, ship func(context.Context) error) *runtime.Agent[any] {
		return runtime.DefineAgent("shop", func(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			payer, err := sessionrunner.Step(ctx, "pay", func(context.Context, string) (string, error) { return name, nil })
			if err != nil {
				return nil, err
			}
			turn.Session.AddMessages(ai.NewModelTextMessage("paid on " + payer + ", shipped on " + name))
			return nil, ship(ctx)
		}, st, runtime.WithTakeover(3))
	}
	old := instance("the old instance", func(ctx context.Context) error {
		close(paid)
		<-ctx.Done()
		return ctx.Err()
	})
	fresh := instance("the new one", func(context.Context) error { return nil })
	defer fresh.Shutdown(context.Background()) //nolint:errcheck // Nothing is running by then.

	task, err := old.Chat().Detach(context.Background(), "Buy it.")
	if err != nil {
		log.Panic(err)
	}
	<-paid
	noTime, cancel := context.WithTimeout(context.Background(), 0)
	defer cancel()
	fmt.Println(old.Shutdown(noTime))

	snapshot, err := fresh.Chat().Task(task.SnapshotID).Wait(context.Background())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(snapshot.Messages[1].Text())
	// Output:
	// context deadline exceeded
	// paid on the old instance, shipped on the new one
}
