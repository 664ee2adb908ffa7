package manual_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/mcp"
	protocol "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/internal/testrig/providers"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// weatherServer is the name under which the test binary is an MCP server.
const weatherServer = "weather-server"

func serveWeather() error {
	s := server.NewMCPServer("weather", "1")
	s.AddTool(protocol.NewTool("forecast"), func(context.Context, protocol.CallToolRequest) (*protocol.CallToolResult, error) {
		return protocol.NewToolResultText("drizzle"), nil
	})
	s.AddTool(protocol.NewTool("tides"), func(context.Context, protocol.CallToolRequest) (*protocol.CallToolResult, error) {
		return protocol.NewToolResultError("no sea here"), nil
	})
	return server.ServeStdio(s)
}

func withWeather(ctx context.Context, g *genkit.Genkit, serve func(sessionrunner.TurnHandler) error) error {
	client, err := mcp.NewGenkitMCPClient(mcp.MCPClientOptions{Name: "weather", Stdio: &mcp.StdioConfig{Command: "weather-server"}})
	if err != nil {
		return err
	}
	defer func() { _ = client.Disconnect() }() // Keep the client open while the agent runs.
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

func TestToolsFromAnMCPServer(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(bin, weatherServer)))
	t.Setenv("PATH", bin)

	s := providers.Start(t, providers.OpenAI)
	s.Script(providers.Call("weather_forecast", "{}"), providers.Call("weather_tides", "{}"), providers.Say("Take a coat."))
	g := genkit.Init(t.Context(), genkit.WithPlugins(s.Plugin()), genkit.WithDefaultModel(s.Model()))
	require.NoError(t, withWeather(t.Context(), g, func(turn sessionrunner.TurnHandler) error {
		agent := runtime.DefineAgent("agent", turn, nil)
		reply, err := agent.Chat().Send(t.Context(), "What shall I wear?")
		require.NoError(t, err)
		assert.Equal(t, "Take a coat.", reply.Text())
		return agent.Shutdown(t.Context())
	}))
	assert.True(t, s.Last().Contains("drizzle") && s.Last().Contains("no sea here"))
}
