package exact_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/exact"
)

// randomTree draws from few keys and leaves, so that two trees have much in common.
func randomTree(rng *rand.Rand, depth int) any {
	keys := []string{"", "a", "0", "-", "a/b", "~", "~1"}
	leaves := []any{nil, true, false, "", "text", 0, 1.5, int64(1<<53 + 1), int64(1<<53 + 3)}
	switch {
	case depth == 0 || rng.IntN(6) == 0:
		return leaves[rng.IntN(len(leaves))]
	case depth%2 == 0:
		array := make([]any, rng.IntN(4))
		for i := range array {
			array[i] = randomTree(rng, depth-1)
		}
		return array
	}
	object := map[string]any{}
	for range rng.IntN(6) {
		object[keys[rng.IntN(len(keys))]] = randomTree(rng, depth-1)
	}
	return object
}

func marshal(t *testing.T, v any) []byte {
	t.Helper()
	data, err := exact.Marshal(v)
	require.NoError(t, err)
	return data
}

func TestApplyReversesDiff(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		from, to := marshal(t, randomTree(rng, 3)), marshal(t, randomTree(rng, 3))
		patch, err := exact.Diff(from, to)
		require.NoError(t, err)
		var sent aix.JSONPatch
		require.NoError(t, exact.Unmarshal(marshal(t, patch), &sent))

		for _, p := range []aix.JSONPatch{patch, sent, exact.Replace(to)} {
			got, err := exact.Apply(from, p)
			require.NoError(t, err)
			require.Equal(t, string(to), string(got), "from %s", from)
		}
		none, err := exact.Diff(to, to)
		require.NoError(t, err)
		require.Empty(t, none)
	}
}

func TestDiffNamesOnlyWhatChanged(t *testing.T) {
	patch, err := exact.Diff([]byte(`{"a/b":1,"list":[1],"old":1,"same":{"x":1}}`), []byte(`{"a/b":2,"list":[1,2],"same":{"x":1}}`))
	require.NoError(t, err)
	assert.Equal(t, aix.JSONPatch{
		{Op: aix.JSONPatchOpRemove, Path: "/old"},
		{Op: aix.JSONPatchOpReplace, Path: "/a~1b", Value: 2.0},
		{Op: aix.JSONPatchOpAdd, Path: "/list/-", Value: 2.0},
	}, patch)
}

func TestApplyRefusesABadPatch(t *testing.T) {
	for name, op := range map[string]*aix.JSONPatchOperation{
		"nil":              nil,
		"unknown":          {Op: "move", Path: "/n"},
		"past the end":     {Op: aix.JSONPatchOpReplace, Path: "/list/1"},
		"negative index":   {Op: aix.JSONPatchOpAdd, Path: "/list/-1"},
		"word for index":   {Op: aix.JSONPatchOpRemove, Path: "/list/x"},
		"inside a number":  {Op: aix.JSONPatchOpAdd, Path: "/n/x"},
		"no leading slash": {Op: aix.JSONPatchOpReplace, Path: "n", Value: 2},
	} {
		_, err := exact.Apply(json.RawMessage(`{"list":[1],"n":1}`), aix.JSONPatch{op})
		assert.Error(t, err, name)
	}
}
