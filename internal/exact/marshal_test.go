package exact_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/exact"
)

func TestMarshalSaysWhereTheBadValueIs(t *testing.T) {
	type doc struct {
		Skipped chan int `json:"-"`
		Scores  []any    `json:"scores,omitempty"`
		Next    *doc
	}
	for path, value := range map[string]any{
		"":                     math.NaN(),
		".scores[1]":           doc{Scores: []any{1, math.Inf(1)}},
		`.Next.scores[0]["c"]`: &doc{Next: &doc{Scores: []any{map[string]any{"a": 1, "c": make(chan int)}}}},
		`["7"]`:                map[int]any{7: func() {}},
	} {
		_, err := exact.Marshal(value)
		var at *exact.PathError
		require.ErrorAs(t, err, &at)
		assert.Equal(t, path, at.Path)
		assert.ErrorContains(t, exact.Under("state", err), "state"+path+": json: unsupported")
	}
}

func TestMarshalRefusesACycle(t *testing.T) {
	loop := map[string]any{}
	loop["self"] = loop
	_, err := exact.Marshal(loop)
	require.ErrorContains(t, err, "cycle")
	assert.Less(t, len(err.Error()), 500)
}
