package toolcall_test

import (
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/toolcall"
)

func request(ref string, flags ...string) *ai.Part {
	p := ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Ref: ref})
	p.Metadata = map[string]any{}
	for _, flag := range flags {
		p.Metadata[flag] = true
	}
	return p
}

func response(ref string) *ai.Message {
	return ai.NewMessage(ai.RoleTool, nil, ai.NewToolResponsePart(&ai.ToolResponse{Name: "pay", Ref: ref}))
}

func encode(t *testing.T, messages ...*ai.Message) []string {
	t.Helper()
	items, err := codec.EncodeMessages(messages, nil)
	require.NoError(t, err)
	return items
}

func refs(requests []*ai.Part) (joined string) {
	for _, p := range requests {
		joined += p.ToolRequest.Ref
	}
	return joined
}

func TestOpenRequests(t *testing.T) {
	model, user := ai.NewModelMessage, ai.NewUserTextMessage("hi")
	for name, c := range map[string]struct {
		history []*ai.Message
		paused  bool
		open    string
	}{
		"no history":        {nil, false, ""},
		"answered":          {[]*ai.Message{model(request("a")), response("a")}, false, ""},
		"a later reply":     {[]*ai.Message{model(request("a")), ai.NewModelTextMessage("hi")}, false, ""},
		"half answered":     {[]*ai.Message{model(request("a"), request("b")), response("a")}, true, "b"},
		"ignored":           {[]*ai.Message{model(request("a", "interrupt")), user}, true, "a"},
		"a reused ref":      {[]*ai.Message{model(request("a")), response("a"), model(request("a"))}, true, "a"},
		"one finished":      {[]*ai.Message{model(request("a", "pendingOutput"), request("b", "interrupt"))}, true, "b"},
		"resolved":          {[]*ai.Message{model(request("a", "resolvedInterrupt"))}, true, ""},
		"interrupted again": {[]*ai.Message{model(request("a", "resolvedInterrupt", "interrupt"))}, true, "a"},
	} {
		assert.Equal(t, c.open, refs(toolcall.Open(c.history)), name)
		pause := toolcall.Find(encode(t, c.history...), toolcall.Anywhere)
		require.Equal(t, c.paused, pause != nil, name)
		if c.paused {
			assert.Equal(t, c.open, refs(pause.Open), name)
		}
	}
}

func TestResolvingKeepsAPauseRecognizable(t *testing.T) {
	user := ai.NewUserTextMessage("hi")
	items := encode(t, user, ai.NewModelMessage(request("a", "interrupt")), user)
	assert.Nil(t, toolcall.Find(items, 1), "it is out of reach")
	pause := toolcall.Find(items, 2)
	require.NotNil(t, pause)
	assert.Equal(t, 1, pause.Index)

	toolcall.Resolve(pause.Open[0])
	assert.Empty(t, toolcall.Open([]*ai.Message{pause.Message}))
	assert.True(t, pause.Is(items[1]))
	assert.False(t, pause.Is(items[0]))
	assert.False(t, pause.Is(encode(t, ai.NewModelMessage(request("b")))[0]))
}

func TestIDsKeepNameAndRefApart(t *testing.T) {
	assert.Equal(t, toolcall.ID(request("a")), toolcall.ID(response("a").Content[0]))
	assert.NotEqual(t, toolcall.ID(request("a")), toolcall.ID(ai.NewToolRequestPart(&ai.ToolRequest{Name: "paya"})))
	assert.Empty(t, toolcall.ID(nil))
}
