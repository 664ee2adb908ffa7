package demo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTheFirstVariableThatIsSetChoosesTheProvider(t *testing.T) {
	env := map[string]string{}
	lookup := func(name string) string { return env[name] }
	plugin, _ := provider(lookup)
	assert.Nil(t, plugin)

	for _, c := range [][2]string{{"OLLAMA_HOST", "ollama"}, {"OPENAI_API_KEY", "openai"}, {"GOOGLE_API_KEY", "googleai"}} {
		env[c[0]] = "set"
		plugin, _ = provider(lookup)
		assert.Equal(t, c[1], plugin.Name())
	}
}

func TestOllamaURL(t *testing.T) {
	for address, want := range map[string]string{
		"localhost":               "http://localhost:11434",
		"localhost:8000":          "http://localhost:8000",
		":8000":                   "http://127.0.0.1:8000",
		"[::1]":                   "http://[::1]:11434",
		"https://localhost/path/": "https://localhost/path",
	} {
		assert.Equal(t, want, ollamaURL(address))
	}
}
