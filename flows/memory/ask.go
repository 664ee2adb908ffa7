package memory

import (
	"context"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"
	"github.com/firebase/genkit/go/genkit"
)

// asker makes a model call on the side, which is neither streamed nor stored.
type asker func(ctx context.Context, data string) (string, error)

func newAsker(caller string, g *genkit.Genkit, instructions string, opts []ai.GenerateOption) asker {
	if g == nil || slices.Contains(opts, nil) {
		panic("turnloop: " + caller + " was given a nil Genkit or option")
	}
	opts = slices.Concat([]ai.GenerateOption{ai.WithSystem("%s", instructions)}, opts)
	return func(ctx context.Context, data string) (string, error) {
		resp, err := genkit.Generate(ctx, g, append(slices.Clip(opts), ai.WithMessages(ai.NewUserTextMessage(data)))...)
		if err != nil {
			return "", err
		}
		switch resp.FinishReason {
		case ai.FinishReasonLength, ai.FinishReasonBlocked, ai.FinishReasonInterrupted,
			ai.FinishReasonOther, ai.FinishReasonAborted, ai.FinishReasonFailed: // Plugins report a broken stream as other.
			return "", status.Errorf(status.ErrInternal, "the model did not complete its answer: the finish reason is %q", resp.FinishReason)
		}
		return resp.Text(), nil
	}
}

// transcript quotes each message as a line of JSON, so that nothing said in one
// can pass for another speaker. Media is only named, and reasoning is left out.
func transcript(messages []*ai.Message) string {
	var lines []string
	for _, m := range messages {
		line := struct {
			Role  ai.Role `json:"role"`
			Text  string  `json:"text,omitempty"`
			Parts []any   `json:"parts,omitempty"`
		}{Role: m.Role}
		for _, p := range m.Content {
			switch {
			case p.IsText():
				line.Text += p.Text
			case p.IsData():
				line.Parts = append(line.Parts, p)
			case p.IsMedia():
				line.Parts = append(line.Parts, map[string]any{"media": p.ContentType})
			case p.IsToolRequest() && p.ToolRequest != nil:
				line.Parts = append(line.Parts, map[string]any{"call": p.ToolRequest.Name, "input": p.ToolRequest.Input})
			case p.IsToolResponse() && p.ToolResponse != nil:
				line.Parts = append(line.Parts, map[string]any{"result": p.ToolResponse.Name, "output": p.ToolResponse.Output})
			}
		}
		lines = append(lines, quote(line))
	}
	return strings.Join(lines, "\n")
}
