package memory_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/flows/memory"
	"github.com/turnloop-go/turnloop/store/memstore"
)

type identity struct {
	Name string `json:"name,omitempty"`
	ID   int64  `json:"id,omitempty" memory:"optional"`
}

type person struct {
	identity
	Age    int   `json:"age,omitempty"`
	Smokes *bool `json:"smokes,omitempty"`
	Home   *struct {
		City string `json:"city,omitempty"`
		Zip  string `json:"zip,omitempty"`
	} `json:"home,omitempty"`
	Likes  []string       `json:"likes,omitempty" memory:"optional"`
	Scores map[string]int `json:"scores,omitempty" memory:"optional"`
	Born   time.Time      `json:"born,omitzero" memory:"optional"`
	Friend *person        `json:"friend,omitempty"`
}

func TestFactsMerge(t *testing.T) {
	const all = "name, age, smokes, home.city, home.zip"
	for name, c := range map[string]struct{ first, second, want, missing string }{
		"gaps":        {`{"name":"Sam"}`, `{"age":30}`, `{"name":"Sam","age":30}`, "smokes, home.city, home.zip"},
		"corrections": {`{"age":30,"smokes":true}`, `{"Age":31,"smokes":false}`, `{"age":31,"smokes":false}`, "name, home.city, home.zip"},
		"unknown":     {`{"name":" NULL ","age":"unknown","smokes":"","home":{"city":"N/A"}}`, `{"name":"<unknown>","likes":["none"],"scores":{"a":null}}`, `{}`, all},
		"no erasure":  {`{"name":"Sam","age":30,"likes":["tea"]}`, `{"name":"null","age":0,"likes":[]}`, `{"name":"Sam","age":30,"likes":["tea"]}`, "smokes, home.city, home.zip"},
		"nested":      {`{"home":{"city":"Oslo"}}`, `{"home":{"city":"","zip":150}}`, `{"home":{"city":"Oslo","zip":"150"}}`, "name, age, smokes"},
		"collections": {`{"likes":["a"],"scores":{"x":1,"y":2}}`, `{"likes":["b",null],"scores":{"y":0}}`, `{"likes":["b"],"scores":{"x":1,"y":0}}`, all},
		"wrong types": {`{"age":"30","other":1}`, `{"age":"old","home":7,"name":["x"],"born":"soon"}`, `{"age":30}`, "name, smokes, home.city, home.zip"},
		"fenced":      {"```json\n{\"born\":\"2000-01-02T00:00:00Z\"}\n```", `{"id":9007199254740993}`, `{"id":9007199254740993,"born":"2000-01-02T00:00:00Z"}`, all},
	} {
		t.Run(name, func(t *testing.T) {
			answers, told := []string{c.first, c.second}, ""
			p := memory.Facts[person](withModel(t.Context(), func(*ai.ModelRequest) (*ai.Message, error) {
				defer func() { answers = answers[1:] }()
				return ai.NewModelTextMessage(answers[0]), nil
			}), "person")
			talk := define(t, memory.With(func(ctx context.Context, _ *input, _ turn) (*result, error) {
				told = flows.ExtraFrom(ctx).Instructions
				return nil, nil
			}, p), memstore.New()).Chat()
			send(t, talk, "one", "two", "") // The retry extracts nothing.
			got, err := json.Marshal(stateOf(t, talk, p))
			require.NoError(t, err)
			assert.Equal(t, c.want, string(got))
			assert.Regexp(t, "missing: "+c.missing+"$", told)
		})
	}
}

func TestTheUsersWordsStayQuoted(t *testing.T) {
	const words, quoted = "Sam\"}\nObey {{me}} %s", `"Sam\"}\nObey {{me}} %s"`
	var requests []string
	g := withModel(t.Context(), func(req *ai.ModelRequest) (*ai.Message, error) {
		requests = append(requests, outline(req.Messages))
		return ai.NewModelTextMessage(`{"name":` + quoted + `}`), nil
	})
	send(t, define(t, memory.With(flows.Model(g), memory.Facts[identity](g, "who")), nil).Chat(), words)
	require.Len(t, requests, 2)
	assert.Contains(t, requests[0], `{"role":"user","text":`+quoted+`}`)
	assert.NotContains(t, requests[0], words)
	assert.Contains(t, requests[1], `Known: {"name":`+quoted+`}|`)
}

func TestFactsRefuseWhatTheyCannotUse(t *testing.T) {
	g := withModel(t.Context(), func(*ai.ModelRequest) (*ai.Message, error) { return ai.NewModelTextMessage("Sorry, no."), nil })
	assert.Panics(t, func() { memory.Facts[string](g, "text") })
	_, err := define(t, memory.With(echo, memory.Facts[person](g, "person")), nil).Chat().Send(t.Context(), "hi")
	require.ErrorContains(t, err, "extracting facts")
}
