package flows_test

import (
	"context"
	"fmt"
	"log"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// standIn is a Genkit whose model calls its first tool, if it has one, and then
// repeats the last thing that it was told.
func standIn(ctx context.Context) *genkit.Genkit {
	g := genkit.Init(ctx, genkit.WithDefaultModel("example/model"))
	opts := &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, Tools: true}}
	genkit.DefineModelAction(g, "example/model", opts, func(_ context.Context, req *ai.ModelRequest, _ any, _ ai.ModelStreamCallback) (*ai.ModelResponse, error) {
		last := req.Messages[len(req.Messages)-1].Content[0]
		reply := ai.NewTextPart("You said: " + last.Text)
		if last.IsToolResponse() {
			reply = ai.NewTextPart(fmt.Sprint(last.ToolResponse.Output))
		} else if len(req.Tools) > 0 {
			reply = ai.NewToolRequestPart(&ai.ToolRequest{Name: req.Tools[0].Name, Input: last.Text})
		}
		return &ai.ModelResponse{Message: ai.NewModelMessage(reply), FinishReason: ai.FinishReasonStop}, nil
	})
	return g
}

func ExampleModel() {
	ctx, stop := context.WithCancel(context.Background())
	g := standIn(ctx)
	refund := genkit.DefineTool(g, "refund", "Refunds an order.", func(ctx *ai.ToolContext, order string) (string, error) {
		if ctx.Resumed == nil {
			return "", ai.NewToolInterruptError(nil)
		}
		return "Refunded " + order, nil
	})
	c := runtime.DefineAgent("support", flows.Model(g, ai.WithTools(refund)), memstore.New()).Chat()

	reply, err := c.Send(ctx, "order 17")
	if err != nil {
		log.Fatal(err)
	}
	request := reply.Interrupts()[0]
	fmt.Println(reply.FinishReason, request.Name, request.Input)

	if reply, err = c.SendInput(ctx, request.Restart(nil)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Text())
	stop()
	// Output:
	// interrupted refund order 17
	// Refunded order 17
}

func ExampleWithExtra() {
	ctx := flows.WithExtra(context.Background(), flows.Extra{Instructions: "Answer in French."})
	ctx = flows.WithExtra(ctx, flows.Extra{Instructions: "Be brief."})
	fmt.Printf("%q\n", flows.ExtraFrom(ctx).Instructions)
	// Output: "Answer in French.\n\nBe brief."
}

func ExampleDefineFlow() {
	ctx, stop := context.WithCancel(context.Background())
	g := standIn(ctx)
	flow := flows.DefineFlow(g, "ask", runtime.DefineAgent("echo", flows.Model(g), memstore.New()))

	out, err := flow.Run(ctx, flows.FlowInput{Text: "hello", SessionID: "s1"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.SessionID, out.Text)
	stop()
	// Output: s1 You said: hello
}

func ExampleWithMaxToolRounds() {
	ctx := flows.WithMaxToolRounds(context.Background(), 3)
	fmt.Println(flows.MaxToolRoundsFrom(flows.WithMaxToolRounds(ctx, 5))) // The lowest cap holds.
	// Output: 3
}
