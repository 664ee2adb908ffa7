package exact_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/exact"
)

type (
	notes struct {
		Count int               `json:"count"`
		Title string            `json:"title,omitempty"`
		Users map[string]person `json:"users,omitempty"`
	}
	person struct {
		Age int `json:"age"`
	}
)

func TestUpdate(t *testing.T) {
	for name, c := range map[string]struct{ doc, want string }{
		"no document":            {``, `{"count":1}`},
		"an older build's":       {`{}`, `{"count":1}`},
		"a newer build's field":  {`{"count":1,"new":[9007199254740993]}`, `{"count":2,"new":[9007199254740993]}`},
		"a nested unknown field": {`{"users":{"a":{"age":3,"pet":"cat"}}}`, `{"count":1,"users":{"a":{"age":3,"pet":"cat"}}}`},
		"a cleared field":        {`{"new":1,"title":"t"}`, `{"count":1,"new":1}`},
		"a deleted entry":        {`{"users":{"a":{"age":1},"gone":{"pet":"cat"}}}`, `{"count":1,"users":{"a":{"age":1}}}`},
		"a name in another case": {`{"COUNT":4,"new":1}`, `{"count":5,"new":1}`},
	} {
		got, err := exact.Update([]byte(c.doc), func(n notes) notes {
			n.Count++
			n.Title = ""
			delete(n.Users, "gone")
			return n
		})
		require.NoError(t, err, name)
		assert.Equal(t, c.want, string(got), name)
	}
}

func TestUpdateErrors(t *testing.T) {
	_, err := exact.Update([]byte(`{"count":"many"}`), func(n notes) notes {
		t.Error("the function ran on a state that did not load")
		return n
	})
	assert.ErrorContains(t, err, "count")

	type scored struct{ Score float64 }
	for _, doc := range []string{`{}`, `{"new":1}`} {
		_, err = exact.Update([]byte(doc), func(scored) scored { return scored{math.NaN()} })
		assert.ErrorContains(t, err, ".Score")
	}
}

func TestUpdateKeepsUnknownFieldsOfUnchangedElements(t *testing.T) {
	type item struct{ A int }
	updated, err := exact.Update([]byte(`[{"A":1,"new":"x"},{"A":2,"new":"y"}]`), func(items []item) []item {
		return []item{items[1], {A: 3}}
	})
	require.NoError(t, err)
	assert.JSONEq(t, `[{"A":2,"new":"y"},{"A":3}]`, string(updated))
}
