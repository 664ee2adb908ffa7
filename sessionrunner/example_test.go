package sessionrunner_test

import (
	"context"
	"fmt"
	"log"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

func ExampleScope() {
	report := func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		turn.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprint("messages in view: ", turn.Session.MessageCount())))
		return nil, nil
	}
	lastThree := func(all []*ai.Message) []*ai.Message { return all[max(0, len(all)-3):] }

	c := runtime.DefineAgent("windowed", sessionrunner.Scope("window", lastThree, report), nil).Chat()
	for range 3 {
		reply, err := c.Send(context.Background(), "hello")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(reply.Text())
	}
	// Output:
	// messages in view: 1
	// messages in view: 3
	// messages in view: 3
}
