package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/flows/swarm"
)

// reportMail is the offline lead. It answers from the mail in its prompt, whose
// last message is a line of text and then JSON.
func reportMail(_ context.Context, req *ai.ModelRequest) (*ai.Message, error) {
	_, data, _ := strings.Cut(req.Messages[len(req.Messages)-1].Text(), "\n")
	var briefing struct{ Mail []swarm.Message }
	if err := json.Unmarshal([]byte(data), &briefing); err != nil {
		return nil, fmt.Errorf("the stand-in found no mail in its prompt: %w", err)
	}
	var reports []string
	for _, m := range briefing.Mail {
		reports = append(reports, fmt.Sprintf("The %s reports %s.", m.From, m.Text))
	}
	return ai.NewModelTextMessage(strings.Join(reports, " ")), nil
}
