//go:build ignore

// This file has the MCP block of docs/flows.md. No test builds it, because plugins/mcp
// would add dependencies to go.mod. After a change, build it in a module that has them.
package manual

import (
	"context"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/mcp"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

func _(ctx context.Context, g *genkit.Genkit, serve func(sessionrunner.TurnHandler) error) error {
	client, err := mcp.NewGenkitMCPClient(mcp.MCPClientOptions{Name: "weather", Stdio: &mcp.StdioConfig{Command: "weather-server"}})
	if err != nil {
		return err
	}
	defer client.Disconnect() // Keep the client open while the agent runs.
	found, err := client.GetActiveTools(ctx, g)
	if err != nil {
		return err
	}
	var tools []ai.ToolRef
	for _, tool := range found {
		tools = append(tools, tool)
	}
	turn := flows.Model(g, ai.WithTools(tools...))
	return serve(turn)
}
