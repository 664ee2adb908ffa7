package memory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/flows/memory"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// converse sends the texts to a new agent, and shows the session to view.
func converse(h sessionrunner.TurnHandler, view func(*sessionrunner.Session), texts ...string) {
	ctx := context.Background()
	c := runtime.DefineAgent("example", h, nil).Chat()
	for _, text := range texts {
		if _, err := c.Send(ctx, text); err != nil {
			log.Fatal(err)
		}
	}
	err := c.View(ctx, func(_ context.Context, sess *sessionrunner.Session) error {
		view(sess)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNewProvider() {
	replies := memory.NewProvider("replies", memory.Hooks[int]{
		Before: func(_ context.Context, _ memory.Request, n *int) (flows.Extra, error) {
			return flows.Extra{Instructions: fmt.Sprintf("You have written %d messages.", *n)}, nil
		},
		After: func(_ context.Context, out memory.Outcome, n *int) error {
			*n += len(out.Reply)
			return nil
		},
	})
	converse(memory.With(echo, replies), func(sess *sessionrunner.Session) { fmt.Println(replies.Get(sess)) }, "a", "b")
	// Output: 2 <nil>
}

func ExampleFacts() {
	type Trip struct {
		City   string `json:"city"`
		Nights int    `json:"nights"`
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	g := withModel(ctx, func(*ai.ModelRequest) (*ai.Message, error) {
		return ai.NewModelTextMessage(`{"city": "Oslo", "nights": "unknown"}`), nil
	})
	trip := memory.Facts[Trip](g, "trip")
	converse(memory.With(echo, trip), func(sess *sessionrunner.Session) { fmt.Println(trip.Get(sess)) }, "I am going to Oslo.")
	// Output: {Oslo 0} <nil>
}

func ExampleWindow() {
	look := func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		fmt.Println(outline(turn.Session.Messages()))
		return echo(ctx, in, turn)
	}
	converse(memory.Window(look, memory.Messages(3)), func(sess *sessionrunner.Session) { fmt.Println(sess.MessageCount(), "stored") }, "a", "b", "c")
	// Output:
	// a
	// a|re a|b
	// b|re b|c
	// 6 stored
}

func ExampleSummarize() {
	h := memory.Summarize(echo, count, memory.Messages(4), memory.Messages(1))
	converse(h, func(sess *sessionrunner.Session) { fmt.Println(outline(sess.Messages())) }, "a", "b", "c")
	// Output: SUMMARY|c|re c
}
