package flows

import (
	"context"
	"reflect"
	"slices"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Model answers each turn with genkit.Generate, on the session's history and the
// context's [Extra]. It streams, and stores the tool rounds and the reply. What
// the options put around the history, such as a system message, is not stored.
//
// A tool's interrupt pauses the turn until a resume answers it. A message that
// comes instead closes the request as not run. A turn that fails keeps what its
// tools have finished, and an empty input goes on from there. One whose first
// request the model refuses as invalid is rolled back, message and all.
//
// Model panics if g or an option is nil, or if it cannot read the options of
// this version of Genkit.
func Model(g *genkit.Genkit, opts ...ai.GenerateOption) sessionrunner.TurnHandler {
	if g == nil || slices.Contains(opts, nil) {
		panic("turnloop: flows.Model was given a nil Genkit or option")
	}
	if !slices.Equal(toolNames([]ai.GenerateOption{ai.WithTools(ai.ToolName("probe"))}), []string{"probe"}) {
		panic("turnloop: flows.Model cannot read ai.WithTools in this version of Genkit: upgrade turnloop, or use the Genkit that its go.mod names")
	}
	opts = slices.Clone(opts)
	own := toolNames(opts)
	return generator(func(ctx context.Context, c *call) (resp *ai.ModelResponse, err error) {
		all := slices.Concat([]ai.GenerateOption{ai.WithUse(c.outer())}, opts, []ai.GenerateOption{
			ai.WithUse(c.inner()),
			ai.WithMessages(c.history...),
			ai.WithTools(c.extra.toolsBesides(own)...),
		})
		if c.resume != nil {
			// Genkit resumes only a conversation that ends with the paused message.
			all = append(all, ai.WithPromptParts(), ai.WithToolResponses(c.resume.Respond...), ai.WithToolRestarts(c.resume.Restart...))
		}
		// Unlike WithStreaming, this keeps a callback among the options. It is not
		// ranged over, because tools yield from goroutines of their own.
		genkit.GenerateStream(ctx, g, all...)(func(v *ai.ModelStreamValue, failure error) bool {
			if v.Done {
				resp, err = v.Response, failure
			} else {
				_ = c.send(ctx, v.Chunk) // A failure cancels the call.
			}
			return true
		})
		return resp, err
	}).turn
}

// toolNames returns the names given to ai.WithTools. Generate fails on a repeated
// name before any hook runs, and has no other way to ask an option what it holds.
func toolNames(opts []ai.GenerateOption) (names []string) {
	for _, opt := range opts {
		fields := reflect.Indirect(reflect.ValueOf(opt))
		if fields.Kind() != reflect.Struct {
			continue
		}
		field := fields.FieldByName("Tools")
		if !field.IsValid() || !field.CanInterface() {
			continue
		}
		tools, _ := field.Interface().([]ai.ToolRef)
		for _, tool := range tools {
			names = append(names, tool.Name())
		}
	}
	return names
}

// ResumeOptions passes an input's resume on, for a handler that calls Generate
// itself. It is empty if there is none. Genkit's rules apply: the resume answers
// every interrupt, and the paused message is the last. [Model] needs neither.
func ResumeOptions(in *sessionrunner.AgentInput) []ai.GenerateOption {
	if !resumes(in) {
		return nil
	}
	return []ai.GenerateOption{ai.WithToolResponses(in.Resume.Respond...), ai.WithToolRestarts(in.Resume.Restart...)}
}

func resumes(in *sessionrunner.AgentInput) bool {
	return in != nil && in.Resume != nil && len(in.Resume.Respond)+len(in.Resume.Restart) > 0
}
