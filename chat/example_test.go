package chat_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/firebase/genkit/go/ai"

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
