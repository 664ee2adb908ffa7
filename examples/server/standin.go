package main

import (
	"context"
	"fmt"
	"regexp"

	"github.com/firebase/genkit/go/ai"
)

var refundRequest = regexp.MustCompile(`(?is)refund\D*(\d+)`)

// standIn asks for a refund if the user does, and passes on what the tool said.
func standIn(_ context.Context, req *ai.ModelRequest) (*ai.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	if last.Role == ai.RoleTool {
		return ai.NewModelTextMessage(fmt.Sprint(last.Content[0].ToolResponse.Output)), nil
	}
	if match := refundRequest.FindStringSubmatch(last.Text()); match != nil {
		return ai.NewModelMessage(ai.NewToolRequestPart(&ai.ToolRequest{Name: "refund", Input: map[string]any{"order": match[1]}})), nil
	}
	return ai.NewModelTextMessage(`I can refund an order. Try "Refund order 42".`), nil
}
