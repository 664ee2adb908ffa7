package boltstore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/boltstore"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for range 2 { // Two runs of a program.
		st, err := boltstore.Open(filepath.Join(dir, "sessions.db"))
		if err != nil {
			log.Panic(err)
		}
		agent := runtime.DefineAgent("counter", func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			fmt.Println("turns before this one:", turn.TurnIndex)
			return nil, nil
		}, st)
		_, err = agent.Chat(chat.WithSessionID("s1")).Send(context.Background(), "hello")
		if err := errors.Join(err, agent.Shutdown(context.Background()), st.Close()); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// turns before this one: 0
	// turns before this one: 1
}
