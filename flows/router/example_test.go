package router_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/flows/router"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func Example() {
	report := func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		turn.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprint("messages in view: ", turn.Session.MessageCount())))
		return nil, nil
	}
	desk, err := router.New(router.Config{
		Members: []router.Member{{Name: "Small Talk", Handler: report}, {Name: "Billing", Handler: report}},
		Classifier: func(_ context.Context, req router.Request) (string, error) {
			if strings.Contains(req.Message.Text(), "invoice") {
				return "billing", nil
			}
			return "", nil // The default member.
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	c := runtime.DefineAgent("desk", desk, memstore.New()).Chat()
	for _, text := range []string{"Where is my invoice?", "Nice day!", "And the other invoice?"} {
		reply, err := c.Send(context.Background(), text)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s, %s\n", router.Author(reply.Message), reply.Text())
	}
	// Output:
	// billing, messages in view: 1
	// small-talk, messages in view: 1
	// billing, messages in view: 3
}
