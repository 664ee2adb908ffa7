package main

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/examples/internal/demo"
)

var (
	longWord = regexp.MustCompile(`\pL{3,}`)
	number   = regexp.MustCompile(`-?\d+(\.\d+)?`)
)

// routing is what router.ModelClassifier asks about, in its request's last part.
type routing struct {
	Members []struct{ ID, Description string }
	Message string
}

// standIn plays the classifier's model and the members' when there is no real one.
func standIn(ctx context.Context, req *ai.ModelRequest) (*ai.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	var question routing
	switch {
	case last.Role == ai.RoleTool:
		return ai.NewModelTextMessage(fmt.Sprintf("The sum is %v.", last.Content[0].ToolResponse.Output)), nil
	case len(last.Content) == 2 && json.Unmarshal([]byte(last.Content[1].Text), &question) == nil:
		return ai.NewModelTextMessage(question.choice()), nil
	case len(req.Tools) == 0:
		return demo.CountTurns(ctx, req)
	}
	var in addends
	for _, digits := range number.FindAllString(last.Text(), -1) {
		if n, err := strconv.ParseFloat(digits, 64); err == nil {
			in.Numbers = append(in.Numbers, n)
		}
	}
	if len(in.Numbers) == 0 {
		return ai.NewModelTextMessage("Which numbers shall I add?"), nil
	}
	return ai.NewModelMessage(ai.NewToolRequestPart(&ai.ToolRequest{Name: "add", Input: in})), nil
}

// choice is the member whose description has the message's earliest word.
func (r routing) choice() string {
	for _, word := range longWord.FindAllString(strings.ToLower(r.Message), -1) {
		for _, m := range r.Members {
			if slices.Contains(longWord.FindAllString(m.Description, -1), word) {
				return m.ID
			}
		}
	}
	return "-"
}
