package swarm_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/turnloop-go/turnloop/flows/swarm"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func count(_ context.Context, view swarm.View) (swarm.Update, error) {
	n := len(strings.Fields(view.Objective))
	return swarm.Update{
		Messages: []swarm.Message{{Kind: swarm.Answer, Text: fmt.Sprintf("%d words", n)}},
		Writes:   map[string]any{"words": n},
		Halt:     true,
	}, nil
}

func Example() {
	s, err := swarm.New(swarm.Config{Nodes: []swarm.Node{{ID: "counter", Think: count}}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := s.Run(context.Background(), "Count the words in this objective")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Answer, result.State, result.FinishReason)
	// Output: 6 words map[words:6] stop
}

func ExampleSwarm_Handler() {
	ctx := context.Background()
	s, err := swarm.New(swarm.Config{Nodes: []swarm.Node{{ID: "counter", Think: count}}})
	if err != nil {
		log.Fatal(err)
	}
	agent := runtime.DefineAgent("team", s.Handler(), memstore.New())
	for chunk, err := range agent.Chat().SendStream(ctx, "one two three") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(chunk.Reasoning(), chunk.Text())
	}
	if err := agent.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// step 0: counter
	// 3 words
}
