package chat_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func ExampleChat_SendStream() {
	shout := func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		loud := strings.ToUpper(in.Message.Text())
		for word := range strings.FieldsSeq(loud) {
			if err := turn.Session.SendModelChunk(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{ai.NewTextPart(word)}}); err != nil {
				return nil, err
			}
		}
		turn.Session.AddMessages(ai.NewModelTextMessage(loud))
		return nil, nil
	}

	c := runtime.DefineAgent("shout", shout, memstore.New()).Chat()
	for chunk, err := range c.SendStream(context.Background(), "hello there") {
		switch {
		case err != nil:
			log.Fatal(err)
		case chunk.Response != nil:
			fmt.Println(chunk.Response.FinishReason, chunk.Response.Text())
		default:
			fmt.Println(chunk.Text())
		}
	}
	// Output:
	// HELLO
	// THERE
	// stop HELLO THERE
}

// recap answers with all that the user has said on this branch.
func recap(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	var said []string
	for _, m := range turn.Session.Messages() {
		if m.Role == ai.RoleUser {
			said = append(said, m.Text())
		}
	}
	turn.Session.AddMessages(ai.NewModelTextMessage(strings.Join(said, ", ")))
	return nil, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleWithSnapshotID() {
	ctx, agent := context.Background(), runtime.DefineAgent("recap", recap, memstore.New())
	c := agent.Chat()
	first := must(c.Send(ctx, "tea"))
	fmt.Println(must(c.Send(ctx, "milk")).Text())

	branch := agent.Chat(chat.WithSnapshotID(first.SnapshotID))
	fmt.Println(must(branch.Send(ctx, "lemon")).Text())
	fmt.Println(len(must(c.Snapshots(ctx))), "snapshots")
	// Output:
	// tea, milk
	// tea, lemon
	// 3 snapshots
}

func ExampleWithKey() {
	ctx, c := context.Background(), runtime.DefineAgent("recap", recap, memstore.New()).Chat(chat.WithSessionID("s1"))
	for _, key := range []string{"request-1", "request-1", "request-2"} {
		fmt.Println(must(c.Send(ctx, "tea", chat.WithKey(key))).Text())
	}
	// Output:
	// tea
	// tea
	// tea, tea
}

func ExampleChat_Detach() {
	ctx, agent := context.Background(), runtime.DefineAgent("recap", recap, memstore.New())
	task := must(agent.Chat().Detach(ctx, "tea"))

	// Its ID is all that another chat, or another instance, needs.
	snapshot := must(agent.Chat().Task(task.SnapshotID).Wait(ctx))
	fmt.Println(snapshot.Status, len(snapshot.Messages))
	// Output: completed 2
}

func ExampleChat_Save() {
	ctx, agent := context.Background(), runtime.DefineAgent("recap", recap, nil) // No store: the chat holds the state.
	c := agent.Chat()
	must(c.Send(ctx, "tea"))
	saved := must(c.Save())

	fmt.Println(must(agent.Chat(chat.WithSaved(saved)).Send(ctx, "milk")).Text())
	// Output: tea, milk
}

func ExampleRemote() {
	server := httptest.NewServer(runtime.DefineAgent("recap", recap, memstore.New()).Handler())
	defer server.Close()

	ctx, c := context.Background(), chat.Remote[any](server.URL+"/agents/recap")
	must(c.Send(ctx, "tea"))
	fmt.Println(must(c.Send(ctx, "milk")).Text())
	// Output: tea, milk
}

func ExampleWithBusyPolicy() {
	started := make(chan struct{})
	agent := runtime.DefineAgent("slow", func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		if in.Message.Text() != "take your time" {
			return recap(ctx, in, turn)
		}
		close(started)
		<-ctx.Done()
		return nil, ctx.Err()
	}, memstore.New())
	ctx, c := context.Background(), agent.Chat(chat.WithSessionID("s1"))
	must(c.Detach(ctx, "take your time"))
	<-started

	_, err := c.Send(ctx, "tea", chat.WithBusyPolicy(chat.Reject))
	fmt.Println(errors.Is(err, chat.ErrBusy))
	fmt.Println(must(c.Send(ctx, "tea, now", chat.WithBusyPolicy(chat.Preempt))).Text())
	// Output:
	// true
	// tea, now
}
