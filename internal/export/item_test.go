package export

import (
	"encoding/json"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/codec"
)

func moved(t *testing.T, m *ai.Message) (data []byte, back *ai.Message) {
	item, err := codec.EncodeMessage(m, "")
	require.NoError(t, err)
	data, err = messageJSON(item)
	require.NoError(t, err)
	item, err = storedMessage(data)
	require.NoError(t, err, "%s", data)
	back, err = codec.DecodeMessage(item)
	require.NoError(t, err)
	return data, back
}

func TestUsualMessageIsGenkitsJSON(t *testing.T) {
	object := map[string]any{"id": int64(9007199254740993)}
	m := ai.NewMessage(ai.RoleModel, object,
		ai.NewTextPart("hello"), ai.NewMediaPart("image/png", "data:,"), ai.NewDataPart(object), ai.NewCustomPart(object),
		ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Ref: "1", Input: object, Partial: true}),
		ai.NewToolResponsePart(&ai.ToolResponse{Name: "pay", Output: false, Content: []*ai.Part{ai.NewTextPart("receipt")}}),
		ai.NewResourcePart("file:///notes"), &ai.Part{Kind: ai.PartReasoning, ContentType: "plain/text", Text: "hm"})
	want, err := json.Marshal(m)
	require.NoError(t, err)
	data, back := moved(t, m)
	assert.JSONEq(t, string(want), string(data))
	assert.Equal(t, m, back)
}

func TestWhatGenkitsJSONLosesSurvives(t *testing.T) {
	object := map[string]any{"": []byte{}, "a/b": "\xff", "a": map[string]any{"b": []byte("x")}, "text": "eA=="}
	for _, p := range []*ai.Part{
		{},
		{Kind: ai.PartData},
		{Kind: ai.PartCustom},
		{Kind: ai.PartReasoning},
		{Kind: ai.PartData, Data: []byte{0, 255}},
		{Kind: ai.PartData, Text: "beside", ContentType: "text/csv", Data: 0.0},
		{Kind: ai.PartMedia, Text: "\x89PNG", ContentType: "\xfe"},
		{Text: "cut \xe6\x97", Custom: object, Metadata: object, Resource: &ai.ResourcePart{Uri: "\x80"}},
	} {
		m := &ai.Message{Content: []*ai.Part{p}}
		_, back := moved(t, m)
		assert.Equal(t, m, back)
	}
}

func TestKeyThatIsNotUTF8IsMended(t *testing.T) {
	_, back := moved(t, &ai.Message{Metadata: map[string]any{"k\xff": []byte{1}}})
	assert.Equal(t, map[string]any{"k\uFFFD": []byte{1}}, back.Metadata)
}
