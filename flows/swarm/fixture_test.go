package swarm_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows/swarm"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

func node(id string, think func(swarm.View) swarm.Update) swarm.Node {
	return swarm.Node{ID: id, Think: func(_ context.Context, v swarm.View) (swarm.Update, error) { return think(v), nil }}
}

func always(id string, update swarm.Update) swarm.Node {
	return node(id, func(swarm.View) swarm.Update { return update })
}

func say(kind swarm.Kind, text string) swarm.Update {
	return swarm.Update{Messages: []swarm.Message{{Kind: kind, Text: text}}}
}

func write(key string, value any) swarm.Update {
	return swarm.Update{Writes: map[string]any{key: value}}
}

// edges pairs up IDs: from, to, from, to.
func edges(ids ...string) (all []swarm.Edge) {
	for i := 0; i < len(ids); i += 2 {
		all = append(all, swarm.Edge{From: ids[i], To: ids[i+1]})
	}
	return all
}

func build(t *testing.T, cfg swarm.Config) *swarm.Swarm {
	t.Helper()
	s, err := swarm.New(cfg)
	require.NoError(t, err)
	return s
}

func run(t *testing.T, cfg swarm.Config) *swarm.Result {
	t.Helper()
	result, err := build(t, cfg).Run(t.Context(), "the objective")
	require.NoError(t, err)
	return result
}

func asJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func serve(t *testing.T, h sessionrunner.TurnHandler, st store.Store, opts ...runtime.Option) *runtime.Agent[any] {
	agent := runtime.DefineAgent("swarm", h, st, opts...)
	t.Cleanup(func() { assert.NoError(t, agent.Shutdown(context.Background())) })
	return agent
}
