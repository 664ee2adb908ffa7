package flows_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/middleware"
	middlewarex "github.com/firebase/genkit/go/plugins/middleware/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestPromptFile(t *testing.T) {
	const source = `---
model: test/model
tools: [pay]
input:
  schema:
    tone: string
---
{{role "system"}}Be {{tone}} on turn {{@state.turn}}.
{{role "user"}}q{{role "model"}}a{{history}}`
	r := newRig(t, genkit.WithPromptFS(fstest.MapFS{"prompts/teller.prompt": {Data: []byte(source)}}))
	prompt := flows.Prompt(r.g, genkit.LookupPrompt(r.g, "teller"), map[string]any{"tone": "brief"})
	c := r.chat(func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		sess, err := sessionrunner.FromContext[any](ctx)
		if err != nil {
			return nil, err
		}
		sess.UpdateCustom(func(any) any { return map[string]any{"turn": turn.TurnIndex + 1} })
		return prompt(ctx, in, turn)
	})
	r.input(c, r.pause(c, "call pay")[0].Restart(nil))
	round := []string{"user: call pay", "model: pay()", "tool: pay=paid"}
	assert.Equal(t, append([]string{"system: Be brief on turn 2.", "user: q", "model: a"}, round...), r.seen())
	assert.Equal(t, append(round, "model: re pay=paid"), r.stored(c))
}

func TestArtifactsMiddleware(t *testing.T) {
	r := newRig(t)
	r.inputs["write_artifact"] = map[string]any{"name": "a.txt", "content": "hello"}
	r.inputs["read_artifact"] = map[string]any{"name": "a.txt"}
	c := r.chat(r.model(ai.WithUse(middlewarex.Artifacts{})))
	require.Len(t, r.send(c, "call write_artifact").Artifacts, 1)
	assert.Contains(t, r.send(c, "call read_artifact").Text(), "hello")
	assert.Contains(t, r.seen()[0], "a.txt")
	assert.Equal(t, "user: call write_artifact", r.stored(c)[0])
}

func TestAgentsMiddleware(t *testing.T) {
	r := newRig(t)
	r.inputs["delegate_to_expert"] = map[string]any{"task": "research"}
	expert := runtime.DefineAgent("expert", r.model(), memstore.New(), runtime.WithGenkit(r.g))
	t.Cleanup(func() { assert.NoError(t, expert.Shutdown(context.Background())) })
	use := ai.WithUse(middlewarex.Agents{Agents: []aix.AgentRef{{Name: "expert"}}})
	for _, h := range []sessionrunner.TurnHandler{r.model(use), flows.Prompt(r.g, genkit.DefinePrompt(r.g, "p", use), nil)} {
		assert.Contains(t, r.send(r.chat(h), "call delegate_to_expert").Text(), "re research")
	}
}

func TestToolApprovalMiddleware(t *testing.T) {
	r := newRig(t)
	c := r.chat(r.model(ai.WithUse(middleware.ToolApproval{})))
	open := r.pause(c, "call look look")
	approved := map[string]any{"toolApproved": true}
	assert.Equal(t, open[1:], r.input(c, open[0].Restart(approved)).Interrupts())
	assert.Equal(t, "re look=seen look=seen", r.input(c, open[1].Restart(approved)).Text())
	assert.EqualValues(t, 2, r.looked.Load())
}

func TestWhatFilesystemMiddlewareReadsIsKept(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), []byte("hello"), 0o600))
	r.inputs["read_file"] = map[string]any{"filePath": "a.txt"}
	c := r.chat(r.model(ai.WithUse(&middleware.Filesystem{RootDir: dir})))
	r.send(c, "call read_file")
	assert.Contains(t, strings.Join(r.seen(), "\n"), "hello")
	assert.Equal(t, r.seen(), r.stored(c)[:len(r.seen())])
}
