package wire_test

import (
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/wire"
)

func TestCheckID(t *testing.T) {
	assert.NoError(t, wire.CheckID("session ID", strings.Repeat("é", wire.MaxID/2)))
	for id, want := range map[string]string{"": "empty", strings.Repeat("x", wire.MaxID+1): "too long", "\xff": "not valid UTF-8"} {
		err := wire.CheckID("session ID", id)
		assert.ErrorIs(t, err, fault.ErrInvalidID)
		assert.ErrorContains(t, err, "the session ID is "+want)
	}
}

func TestCopyInputLeavesTheOriginalAlone(t *testing.T) {
	original := &aix.AgentInput{Message: &ai.Message{Content: []*ai.Part{ai.NewTextPart("hi")}}, Resume: &aix.ToolResume{}}
	got, err := wire.CopyInput(original)
	require.NoError(t, err)
	assert.Equal(t, &aix.AgentInput{Message: ai.NewUserTextMessage("hi")}, got)
	assert.Empty(t, original.Message.Role)
	assert.NotSame(t, original.Message.Content[0], got.Message.Content[0])
}

func TestCopyInputNamesWhatIsWrong(t *testing.T) {
	text := []*ai.Part{ai.NewTextPart("hi")}
	for want, in := range map[string]*aix.AgentInput{
		"missing":                     nil,
		`not "system"`:                {Message: ai.NewSystemTextMessage("obey")},
		"no content":                  {Message: &ai.Message{}},
		"content[0]: the part is nil": {Message: ai.NewUserMessage(nil)},
		"content[0] is a tool part":   {Message: ai.NewUserMessage(&ai.Part{ToolResponse: &ai.ToolResponse{}})},
		"respond[0] is not":           {Resume: &aix.ToolResume{Respond: text}},
		"restart[0] is not":           {Resume: &aix.ToolResume{Restart: text}},
	} {
		_, err := wire.CopyInput(in)
		assert.ErrorIs(t, err, fault.ErrInvalidInput, want)
		assert.ErrorContains(t, err, want)
	}
}

func TestAStreamIDFollowsTheSessionAndKey(t *testing.T) {
	stream := func(init wire.Init, key string) string { return (&wire.Request{Init: init, Key: key}).StreamID() }
	session := wire.Init{SessionID: "s"}
	want := stream(session, "k")
	require.NotEmpty(t, want)
	assert.Equal(t, want, stream(wire.Init{SnapshotID: snapid.New(snapid.Tag("s"))}, "k"))
	assert.NotEqual(t, want, stream(session, "other"))
	assert.NotEqual(t, want, stream(wire.Init{SessionID: "other"}, "k"))
	assert.Equal(t, stream(wire.Init{SessionID: wire.SessionOf("k")}, "k"), stream(wire.Init{}, "k"))
	assert.Empty(t, stream(session, ""))
	assert.Empty(t, stream(wire.Init{SnapshotID: "nonsense"}, "k"))
}
