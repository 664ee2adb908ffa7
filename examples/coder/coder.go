package main

import (
	"context"
	"fmt"
	"regexp"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

type file struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// coder is a model with a tool that writes in the turn's directory.
func coder(g *genkit.Genkit, w workspace) sessionrunner.TurnHandler {
	write := genkit.DefineTool(g, "writeFile", "Creates or replaces a text file of the project.", func(ctx *ai.ToolContext, f file) (string, error) {
		dir, err := workdir(ctx)
		if err != nil {
			return "", err
		}
		if err := writeFile(dir, f.Name, f.Text); err != nil {
			return fmt.Sprintf("Could not write %s: %v.", f.Name, err), nil // The model may try another name.
		}
		return fmt.Sprintf("Wrote %d bytes to %s.", len(f.Text), f.Name), nil
	})
	return w.wrap(flows.Model(g, ai.WithSystem("Write the files that the user asks for, and answer in one line."), ai.WithTools(write)))
}

var writeRequest = regexp.MustCompile(`(?s)^Write (\S+): (.*)$`)

// standIn calls the tool on "Write NAME: TEXT", and repeats the tool's answer.
func standIn(_ context.Context, req *ai.ModelRequest) (*ai.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	if last.Role == ai.RoleTool {
		return ai.NewModelTextMessage(fmt.Sprint(last.Content[0].ToolResponse.Output)), nil
	}
	m := writeRequest.FindStringSubmatch(last.Text())
	if m == nil {
		return ai.NewModelTextMessage(`Say "Write NAME: TEXT".`), nil
	}
	return ai.NewModelMessage(ai.NewToolRequestPart(&ai.ToolRequest{Name: "writeFile", Input: map[string]any{"name": m[1], "text": m[2]}})), nil
}
