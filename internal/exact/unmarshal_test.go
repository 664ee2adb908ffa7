package exact_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/exact"
)

func TestNumbersInsideAny(t *testing.T) {
	for text, want := range map[string]any{
		"7":                              7.0,
		"0.30000000000000004":            0.30000000000000004,
		"1e300":                          1e300,
		"9007199254740992":               float64(1 << 53),
		"9007199254740993":               int64(1<<53 + 1),
		"-9007199254740993":              int64(-1<<53 - 1),
		"1152921504606846976":            int64(1 << 60), // A float64 holds it, but prints other digits.
		"18446744073709551615":           uint64(math.MaxUint64),
		"123456789012345678901234567890": json.Number("123456789012345678901234567890"),
	} {
		var alone, beside any
		require.NoError(t, exact.Unmarshal([]byte(text), &alone))
		assert.Equal(t, want, alone, text)
		require.NoError(t, exact.Unmarshal([]byte("["+text+",9007199254740993]"), &beside))
		assert.Equal(t, want, beside.([]any)[0], "%s beside a long number", text)
	}
}

func TestNoNumberIsRounded(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		bits := rng.Uint64() >> rng.IntN(16) << rng.IntN(12)
		texts := []string{strconv.FormatUint(bits, 10), strconv.FormatInt(int64(bits), 10)}
		if float, err := json.Marshal(math.Float64frombits(rng.Uint64())); err == nil {
			texts = append(texts, string(float))
		}
		for _, text := range texts {
			var v any
			require.NoError(t, exact.Unmarshal([]byte(text), &v))
			again, err := exact.Marshal(v)
			require.NoError(t, err)
			require.Equal(t, text, string(again))
		}
	}
}

func TestNumbersAreNarrowedAtEveryDepth(t *testing.T) {
	type embedded struct{ E any }
	type leaf struct{ V any }
	type doc struct {
		embedded
		Pointer *leaf
		Map     map[string]leaf
		List    []any
		Number  json.Number
		Bytes   []byte
		Null    any
	}
	const big = int64(9007199254740993)
	var got doc
	require.NoError(t, exact.Unmarshal([]byte(`{"E":1,"Pointer":{"V":9007199254740993},"Map":{"k":{"V":2}},
		"List":[{"a":[3,null]}],"Number":4,"Bytes":"AQ==","Null":null}`), &got))
	assert.Equal(t, doc{
		embedded: embedded{1.0},
		Pointer:  &leaf{big},
		Map:      map[string]leaf{"k": {2.0}},
		List:     []any{map[string]any{"a": []any{3.0, nil}}},
		Number:   "4",
		Bytes:    []byte{1},
	}, got)
}

func TestMalformedJSON(t *testing.T) {
	for _, text := range []string{"", " ", "{", "1 2", "9007199254740993 x", "[9007199254740993", "[1]]"} {
		var v any
		assert.Error(t, exact.Unmarshal([]byte(text), &v), "%q", text)
		assert.Error(t, exact.UnmarshalStrict([]byte(text), &v), "%q", text)
	}
	assert.ErrorContains(t, exact.UnmarshalStrict([]byte(`{"extra":1}`), &struct{}{}), "extra")
}
