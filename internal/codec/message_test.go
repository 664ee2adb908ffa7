package codec_test

import (
	"encoding/json"
	"math"
	"testing"
	"unsafe"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/codec"
)

func everyValue() map[string]any {
	return map[string]any{
		"null": nil, "yes": true, "no": false, "float": 0.1, "text": "日本語\x00", "signature": []byte{0, 255},
		"int": int64(1<<53 + 1), "uint": uint64(math.MaxUint64), "huge": json.Number("123456789012345678901234567891"),
		"array": []any{1.0, []any{}, map[string]any{}}, "object": map[string]any{"": "empty key"},
	}
}

func everyPart() []*ai.Part {
	parts := []*ai.Part{
		ai.NewTextPart("hello"),
		ai.NewJSONPart(`{"a":1}`),
		ai.NewMediaPart("image/png", "data:image/png;base64,AAAA"),
		{Kind: ai.PartData, Data: everyValue()},
		ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Ref: "1", Input: everyValue(), Partial: true}),
		ai.NewToolResponsePart(&ai.ToolResponse{Name: "pay", Ref: "1", Output: everyValue(), Content: []*ai.Part{ai.NewTextPart("receipt")}}),
		ai.NewCustomPart(everyValue()),
		ai.NewReasoningPart("thinking", []byte{1, 2}),
		ai.NewResourcePart("file:///notes"),
	}
	parts[0].Metadata = everyValue()
	return parts
}

func everything() *ai.Message {
	return &ai.Message{Role: ai.RoleModel, Content: everyPart(), Metadata: everyValue()}
}

func encode(t testing.TB, m *ai.Message) string {
	t.Helper()
	item, err := codec.EncodeMessage(m, "")
	require.NoError(t, err)
	return item
}

func withValue(v any) *ai.Message { return &ai.Message{Metadata: map[string]any{"v": v}} }

func TestEveryPartKindSurvives(t *testing.T) {
	history := []*ai.Message{ai.NewUserTextMessage("hi"), everything(), {Role: ai.RoleTool}, everything()}
	items, err := codec.EncodeMessages(history, nil)
	require.NoError(t, err)
	got, err := codec.DecodeMessages(items)
	require.NoError(t, err)
	assert.Equal(t, history, got)
	assert.Equal(t, ai.RoleModel, codec.Role(items[1]))
}

func TestArtifactsSurvive(t *testing.T) {
	artifacts := []*aix.Artifact{{Name: "plan", Parts: everyPart(), Metadata: everyValue()}, {Parts: []*ai.Part{}}}
	got, err := codec.CopyArtifacts(artifacts)
	require.NoError(t, err)
	assert.Equal(t, artifacts, got)
	_, err = codec.CopyArtifacts([]*aix.Artifact{nil})
	assert.ErrorContains(t, err, "nil")
}

func TestEqualValuesHaveEqualEncodings(t *testing.T) {
	want := encode(t, everything())
	for range 20 {
		require.Equal(t, want, encode(t, everything()), "the order of a map shows")
	}
	type point struct {
		X int `json:"x"`
	}
	for _, pair := range [][2]any{
		{7, 7.0},
		{json.Number("7"), 7.0},
		{uint64(1<<53 + 1), int64(1<<53 + 1)},
		{[]string{"a"}, []any{"a"}},
		{json.RawMessage(`{"x": 1}`), map[string]any{"x": 1.0}}, // The input of a call by Anthropic's plugin.
		{&point{1}, map[string]any{"x": 1.0}},
		{[]any(nil), nil},
		{map[string]any(nil), nil},
	} {
		assert.Equal(t, encode(t, withValue(pair[1])), encode(t, withValue(pair[0])), "%#v", pair)
	}
}

func TestAnUnchangedMessageSharesItsEncoding(t *testing.T) {
	old := encode(t, everything())
	items, err := codec.EncodeMessages([]*ai.Message{everything()}, []string{old, "dropped"})
	require.NoError(t, err)
	require.Len(t, items, 1)
	assert.Same(t, unsafe.StringData(old), unsafe.StringData(items[0]))
}

func TestDecodedMessagesShareNothing(t *testing.T) {
	text := encode(t, ai.NewUserTextMessage("hi"))
	items := []string{text, text, encode(t, everything())}
	got, err := codec.DecodeMessages(items)
	require.NoError(t, err)
	got[0].Content = append(got[0].Content, ai.NewTextPart("more"))
	got[2].Metadata["signature"].([]byte)[0] = 9

	assert.Equal(t, "hi", got[1].Text())
	again, err := codec.DecodeMessage(items[2])
	require.NoError(t, err)
	assert.Equal(t, everything(), again)
}

func TestCopyModelChunk(t *testing.T) {
	for _, parts := range [][]*ai.Part{everyPart(), {ai.NewTextPart("hi")}} {
		chunk := &ai.ModelResponseChunk{Role: ai.RoleModel, Index: 2, Aggregated: true, Content: parts, Custom: []any{int64(1<<53 + 1)}}
		got, err := codec.CopyModelChunk(chunk)
		require.NoError(t, err)
		assert.Equal(t, chunk, got)
		assert.NotSame(t, parts[0], got.Content[0])
	}
	_, err := codec.CopyModelChunk(&ai.ModelResponseChunk{Content: []*ai.Part{nil}})
	assert.ErrorContains(t, err, "chunk.content[0]: the part is nil")
}

func TestUnsavableMessagesSayWhere(t *testing.T) {
	with := func(p *ai.Part) *ai.Message { return ai.NewUserMessage(ai.NewTextPart("fine"), p) }
	for want, m := range map[string]*ai.Message{
		": the message is nil":                           nil,
		".content[1]: the part is nil":                   with(nil),
		".content[1]: the part has the unknown kind 99":  with(&ai.Part{Kind: 99}),
		".content[1]: the part lacks":                    with(&ai.Part{Kind: ai.PartToolRequest}),
		`.metadata["v"][0]: JSON cannot hold the number`: withValue([]any{math.NaN()}),
		`.content[1].toolRequest.input.C: json`:          with(ai.NewToolRequestPart(&ai.ToolRequest{Input: struct{ C chan int }{}})),
		`.content[1].toolResponse.content[0]: the part`:  with(ai.NewToolResponsePart(&ai.ToolResponse{Content: []*ai.Part{nil}})),
	} {
		_, err := codec.EncodeMessages([]*ai.Message{everything(), m}, nil)
		assert.ErrorContains(t, err, "messages[1]"+want)
	}
}

func TestCyclesAreRefused(t *testing.T) {
	object, array := map[string]any{}, []any{nil}
	object["self"], array[0] = object, array
	part := ai.NewToolResponsePart(&ai.ToolResponse{})
	part.ToolResponse.Content = []*ai.Part{part}
	for _, m := range []*ai.Message{withValue(object), withValue(array), ai.NewUserMessage(part)} {
		_, err := codec.EncodeMessage(m, "")
		require.ErrorContains(t, err, "cycle")
		assert.Less(t, len(err.Error()), 200)
	}
}

func TestWhateverDepthEncodesAlsoDecodes(t *testing.T) {
	for _, nest := range []func(any) any{
		func(v any) any { return []any{v} },
		func(v any) any { return map[string]any{"k": v} },
	} {
		var v any = "leaf"
		for depth := 0; ; depth++ {
			item, err := codec.EncodeMessage(withValue(v), "")
			if err != nil {
				assert.Greater(t, depth, 100)
				break
			}
			_, err = codec.DecodeMessage(item)
			require.NoError(t, err, "depth %d", depth)
			v = nest(v)
		}
	}
}

func TestACutOrPaddedEncodingIsMalformed(t *testing.T) {
	item := encode(t, everything())
	for n := range len(item) {
		_, err := codec.DecodeMessage(item[:n])
		require.ErrorIs(t, err, codec.ErrMalformed, "cut at %d", n)
	}
	_, err := codec.DecodeMessage(item + "\x00")
	assert.ErrorIs(t, err, codec.ErrMalformed)
}

// FuzzMessage checks that whatever decodes can be saved again, and stays the same from then on.
func FuzzMessage(f *testing.F) {
	f.Add(encode(f, everything()))
	f.Add(encode(f, withValue(1.5)))
	f.Add("\x00\x00\x01\x01v\x03\x01\x00\x00\x00\x00\x00\xf8\x7f") // NaN
	f.Add("\x00\x00\x01\x01v\x04\x03NaN")
	f.Add("\x00\x00\x01\x01v\x04\x01x")
	f.Fuzz(func(t *testing.T, item string) {
		m, err := codec.DecodeMessage(item)
		if err != nil {
			require.ErrorIs(t, err, codec.ErrMalformed)
			return
		}
		canonical := encode(t, m)
		again, err := codec.DecodeMessage(canonical)
		require.NoError(t, err)
		require.Equal(t, canonical, encode(t, again))
	})
}
