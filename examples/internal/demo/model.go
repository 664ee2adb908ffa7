package demo

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/compat_oai"
	"github.com/firebase/genkit/go/plugins/googlegenai"
	"github.com/firebase/genkit/go/plugins/ollama"
)

// Genkit starts Genkit with a default model, and says which. The first of these
// that is set chooses the provider, and TURNLOOP_MODEL may name its model:
//
//	GEMINI_API_KEY or GOOGLE_API_KEY
//	OPENAI_API_KEY or OPENAI_BASE_URL
//	OLLAMA_HOST
//
// If none is set, the model is a stand-in that answers with offline.
func Genkit(ctx context.Context, offline Reply) *genkit.Genkit {
	plugin, model := provider(os.Getenv)
	if plugin == nil {
		fmt.Fprintln(os.Stdout, "Using an offline stand-in model. For a real one, set GEMINI_API_KEY, OPENAI_API_KEY or OLLAMA_HOST.")
		g := genkit.Init(ctx, genkit.WithDefaultModel(standInName))
		defineStandIn(g, offline)
		return g
	}
	name := plugin.Name() + "/" + cmp.Or(os.Getenv("TURNLOOP_MODEL"), model)
	fmt.Fprintf(os.Stdout, "Using %s. For another model, set TURNLOOP_MODEL.\n", Printable(name))
	return genkit.Init(ctx, genkit.WithPlugins(plugin), genkit.WithDefaultModel(name))
}

// provider returns the plugin that the environment asks for, or nil, and its usual model.
func provider(env func(string) string) (_ api.Plugin, model string) {
	if key := cmp.Or(env("GEMINI_API_KEY"), env("GOOGLE_API_KEY")); key != "" {
		return &googlegenai.GoogleAI{APIKey: key}, "gemini-flash-latest"
	}
	if key, baseURL := env("OPENAI_API_KEY"), env("OPENAI_BASE_URL"); key != "" || baseURL != "" {
		return &compat_oai.OpenAICompatible{Provider: "openai", APIKey: key, BaseURL: cmp.Or(baseURL, "https://api.openai.com/v1")}, "gpt-4o-mini"
	}
	if host := env("OLLAMA_HOST"); host != "" {
		const seconds = 600 // For a whole reply, which may have to load the model first.
		return &ollama.Ollama{ServerAddress: ollamaURL(host), Timeout: seconds}, "llama3.2"
	}
	return nil, ""
}

// ollamaURL completes OLLAMA_HOST, which may leave out the scheme, the host or the port.
func ollamaURL(address string) string {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	if strings.Contains(address, "://") {
		return address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return "http://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), cmp.Or(port, "11434"))
}
