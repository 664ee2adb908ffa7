package runtime

import (
	"reflect"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/core/api"

	"github.com/turnloop-go/turnloop/internal/wire"
)

// descriptors are what Genkit's tools know of an agent's actions. The schemas
// are only published: inputs are checked by our own decoder, which is far faster.
type descriptors struct {
	agent, snapshot, wait, abort api.ActionDesc
}

func describe[S any](name, description string, stored bool) *descriptors {
	// A map, since aix.AgentMetadata drops a false abortable, which the CLI requires.
	agent := map[string]any{"stateManagement": aix.AgentStateManagementClient, "abortable": stored}
	if stored {
		agent["stateManagement"] = aix.AgentStateManagementServer
	}
	if reflect.TypeFor[S]().Kind() != reflect.Interface {
		agent["stateSchema"] = schemaOf[S]()
	}
	action := func(kind api.ActionType, input, output map[string]any) api.ActionDesc {
		return api.ActionDesc{Type: kind, Key: api.KeyFromName(kind, name), Name: name, InputSchema: input, OutputSchema: output, Metadata: map[string]any{}}
	}
	request, snapshot := schemaOf[aix.GetSnapshotRequest](), schemaOf[aix.SessionSnapshot[S]]()
	d := &descriptors{
		agent:    action(api.ActionTypeAgent, schemaOf[aix.AgentInput](), schemaOf[aix.AgentOutput[S]]()),
		snapshot: action(api.ActionTypeAgentSnapshot, request, snapshot),
		wait:     action(api.ActionTypeAgentWait, request, snapshot),
		abort:    action(api.ActionTypeAgentAbort, schemaOf[wire.AbortRequest](), schemaOf[aix.AgentAbortResponse]()),
	}
	d.agent.Description = description
	d.agent.StreamSchema, d.agent.InitSchema = schemaOf[aix.AgentStreamChunk](), schemaOf[aix.AgentInit[S]]()
	d.agent.Metadata = map[string]any{"bidi": true, "agent": agent}
	if description != "" {
		d.agent.Metadata["description"] = description
	}
	return d
}

// schemaOf returns the schema that allows anything for a type that has none.
func schemaOf[T any]() (schema map[string]any) {
	defer func() {
		if recover() != nil {
			schema = map[string]any{}
		}
	}()
	return core.InferSchemaMap(*new(T))
}
