package agenttest_test

import (
	"context"
	"fmt"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/turnloop-go/turnloop/agenttest"
	"github.com/turnloop-go/turnloop/flows"
)

func Example() {
	t := new(fakeT) // In a test, its *testing.T.
	defer t.end()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	g := genkit.Init(ctx)
	double := genkit.DefineTool(g, "double", "Doubles a number.", func(_ *ai.ToolContext, n int) (int, error) {
		return 2 * n, nil
	})
	model := agenttest.DefineModel(t, g, "test/model",
		agenttest.ToolCall("double", 21),
		agenttest.Text("It is ", "42."),
	)
	c := agenttest.Handler(t, flows.Model(g, ai.WithModel(model), ai.WithTools(double)))

	reply, err := c.Send(ctx, "What is twice 21?")
	fmt.Println(reply.Text(), err)
	fmt.Println("the tool said", model.Requests()[1].Messages[2].Content[0].ToolResponse.Output)
	// Output:
	// It is 42. <nil>
	// the tool said 42
}
