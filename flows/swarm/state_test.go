package swarm_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows/swarm"
)

type object = map[string]any

func TestReducers(t *testing.T) {
	for want, c := range map[string]struct {
		reducer       swarm.Reducer
		initial, a, b any
	}{
		`"b"`:                         {swarm.LastValue, "initial", "a", "b"},
		`null`:                        {swarm.LastValue, 1, 2, nil},
		`[0,1,1,[2]]`:                 {swarm.Append, 0, 1, []any{1, []int{2}}},
		`[]`:                          {swarm.Append, nil, []int(nil), nil},
		`[1,"1",{"x":1},2]`:           {swarm.UniqueAppend, []int{1, 1}, []any{"1", object{"x": 1}}, []any{object{"x": 1.0}, 2, 1}},
		`{"l":[2],"o":{"x":3,"y":2}}`: {swarm.DeepMerge, object{"o": object{"x": 1}, "l": []int{1}}, object{"o": object{"y": 2}}, object{"o": object{"x": 3}, "l": []int{2}}},
		`{"x":{"y":1}}`:               {swarm.DeepMerge, object{"x": 1}, object{"x": object{"y": 1}}, nil},
	} {
		result := run(t, swarm.Config{
			Nodes: []swarm.Node{always("b", write("k", c.b)), always("a", write("k", c.a))},
			State: object{"k": c.initial}, Reducers: map[string]swarm.Reducer{"k": c.reducer},
		})
		assert.Equal(t, want, asJSON(result.State["k"]))
	}
}

func TestNumbersAreNeverRounded(t *testing.T) {
	result := run(t, swarm.Config{Nodes: []swarm.Node{always("a", write("n", uint64(math.MaxUint64)))}})
	var n uint64
	require.NoError(t, result.State.Get("n", &n))
	require.NoError(t, result.State.Get("missing", &n))
	assert.Equal(t, uint64(math.MaxUint64), n)
	assert.ErrorContains(t, result.State.Get("n", new(string)), `key "n"`)
}

func TestAScribblerAffectsNoOther(t *testing.T) {
	initial, written := object{"o": object{"l": []any{"clean"}}}, []string{"clean"}
	scribbled := make(chan struct{})
	s := build(t, swarm.Config{State: initial, Edges: edges("writer", "scribbler", "writer", "reader"), Nodes: []swarm.Node{
		node("writer", func(swarm.View) swarm.Update {
			written[0] = "clean"
			return swarm.Update{Writes: object{"w": written}, Messages: []swarm.Message{{Text: "clean"}}}
		}),
		node("scribbler", func(v swarm.View) swarm.Update {
			v.State["o"].(object)["l"].([]any)[0], v.State["new"] = "dirty", "dirty"
			if v.Step == 1 {
				v.Mail[0].Text, written[0] = "dirty", "dirty"
			}
			scribbled <- struct{}{}
			return swarm.Update{}
		}),
		node("reader", func(v swarm.View) swarm.Update {
			<-scribbled
			return say(swarm.Answer, asJSON(v))
		}),
	}})
	initial["o"].(object)["l"] = "dirty"
	for range 2 {
		result, err := s.Run(t.Context(), "go")
		require.NoError(t, err)
		assert.NotContains(t, asJSON(result), "dirty")
		assert.JSONEq(t, `{"o":{"l":["clean"]},"w":["clean"]}`, asJSON(result.State))
		result.State["o"].(object)["l"] = "dirty"
	}
}
