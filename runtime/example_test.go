package runtime_test

import (
	"context"
	"fmt"
	"log"

	"github.com/firebase/genkit/go/ai"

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
