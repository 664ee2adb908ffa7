package main

import (
	"context"
	"regexp"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// word takes the space around it along, so that the words add up to the text.
var word = regexp.MustCompile(`\s*\S+\s*|\s+`)

// parrot repeats the input with its text in upper case, and other parts as they are.
func parrot(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	if in.Message == nil {
		return nil, nil
	}
	reply := turn.Session.LastMessage() // A copy of the input.
	reply.Role = ai.RoleModel
	for _, part := range reply.Content {
		pieces := []*ai.Part{part}
		if part.Kind == ai.PartText {
			part.Text, pieces = strings.ToUpper(part.Text), nil
			for _, text := range word.FindAllString(part.Text, -1) {
				pieces = append(pieces, ai.NewTextPart(text))
			}
		}
		for _, piece := range pieces {
			if err := turn.Session.SendModelChunk(ctx, &ai.ModelResponseChunk{Role: ai.RoleModel, Content: []*ai.Part{piece}}); err != nil {
				return nil, err
			}
		}
	}
	turn.Session.AddMessages(reply)
	return nil, nil
}
