package admin_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// A session moves to another store, and goes on there.
func ExampleAdmin_Import() {
	ctx := context.Background()
	count := func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		turn.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprint("turn ", turn.TurnIndex+1)))
		return nil, nil
	}
	send := func(st store.Store) {
		reply, err := runtime.DefineAgent("counter", count, st).Chat(chat.WithSessionID("s1")).Send(ctx, "hello")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(reply.Text())
	}
	from, to := memstore.New(), memstore.New()
	send(from)

	var file bytes.Buffer
	if err := admin.New(from).Export(ctx, &file, admin.Ref{Agent: "counter", ID: "s1"}); err != nil {
		log.Fatal(err)
	}
	imported, err := admin.New(to).Import(ctx, bytes.NewReader(file.Bytes()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("imported", imported[0].ID)
	send(to)

	_, err = admin.New(to).Import(ctx, &file)
	fmt.Println(errors.Is(err, admin.ErrExists), err)
	// Output:
	// turn 1
	// imported s1
	// turn 2
	// true session "s1" of agent "counter" already exists
}
