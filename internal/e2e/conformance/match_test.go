package conformance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// match compares decoded JSON: objects by subset, lists by ordered subsequence.
func match(want, got any) error {
	switch want := want.(type) {
	case object:
		fields, ok := got.(object)
		if !ok {
			return fmt.Errorf("want an object, got %v", got)
		}
		for key, value := range want {
			if err := match(value, fields[key]); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
	case []any:
		items, ok := got.([]any)
		if !ok && got != nil {
			return fmt.Errorf("want a list, got %v", got)
		}
		for _, item := range items {
			if len(want) > 0 && match(want[0], item) == nil {
				want = want[1:]
			}
		}
		if len(want) > 0 {
			return fmt.Errorf("%v is missing from %v, or out of order", want[0], got)
		}
	default:
		if want != got {
			return fmt.Errorf("want %#v, got %#v", want, got)
		}
	}
	return nil
}

func TestMatchCanFail(t *testing.T) {
	got := object{"list": []any{"a", "b", "c"}, "n": 1.0}
	assert.NoError(t, match(object{"list": []any{"a", "c"}}, got))
	for _, want := range []object{
		{"list": []any{"c", "a"}}, {"list": []any{"a", "a"}}, {"list": object{}}, {"list": "a"},
		{"n": "1"}, {"n": nil}, {"n": []any{}}, {"absent": object{}},
	} {
		assert.Error(t, match(want, got), "%v", want)
	}
}
