package export

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEditsNeverSplitACharacter(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aéèũ日旦😀😁🙀") // These share first bytes, or last ones.
	random := func(n int) (text []rune) {
		for range n {
			text = append(text, alphabet[rng.IntN(len(alphabet))])
		}
		return text
	}
	for range 500 {
		text := random(600)
		from := `"` + string(text) + `"`
		for range 1 + rng.IntN(4) {
			i := rng.IntN(len(text) - 3)
			text = slices.Replace(text, i, i+rng.IntN(3), random(rng.IntN(3))...)
		}
		to := `"` + string(text) + `"`

		data, err := marshal(changeOf(from, to))
		require.NoError(t, err)
		require.Less(t, len(data), 400)
		var c change
		require.NoError(t, unmarshal(data, &c))
		got, err := c.apply(from)
		require.NoError(t, err)
		require.Equal(t, to, got)
	}
}
