package sessionrunner_test

import (
	"context"
	"fmt"
	"log"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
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

func ExampleSlot() {
	visits := sessionrunner.NewSlot[int]("visits")
	c := runtime.DefineAgent("doorman", func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		n, err := visits.Get(turn.Session)
		if err != nil {
			return nil, err
		}
		turn.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprint("earlier visits: ", n)))
		return nil, visits.Set(turn.Session, n+1)
	}, memstore.New()).Chat()

	for range 2 {
		reply, err := c.Send(context.Background(), "hello")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(reply.Text())
	}
	// Output:
	// earlier visits: 0
	// earlier visits: 1
}

func ExampleSession_AddArtifacts() {
	c := runtime.DefineAgent("scribe", func(_ context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		turn.Session.AddArtifacts(&sessionrunner.Artifact{Name: "notes.txt", Parts: in.Message.Content})
		return nil, nil
	}, memstore.New()).Chat()

	for _, text := range []string{"a draft", "the final text"} {
		reply, err := c.Send(context.Background(), text)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(reply.Artifacts), reply.Artifacts[0].Name, reply.Artifacts[0].Parts[0].Text)
	}
	// Output:
	// 1 notes.txt a draft
	// 1 notes.txt the final text
}
