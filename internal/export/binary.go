package export

import (
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// binary lists, by JSON Pointer, the values of a message or artifact that JSON would change.
type binary struct {
	// Bytes are base64 in place, and were []byte: a model's signature, say.
	Bytes []string `json:"bytes,omitempty"`
	// RawText is the original of each string that was not valid UTF-8.
	RawText map[string][]byte `json:"rawText,omitempty"`
}

// visitor replaces a string or a []byte. The path is valid only during the call.
type visitor func(path []byte, leaf any) any

func (b *binary) note(leaves func(visitor)) {
	leaves(func(path []byte, leaf any) any {
		text, isText := leaf.(string)
		switch {
		case !isText:
			b.Bytes = append(b.Bytes, string(path))
		case !utf8.ValidString(text):
			if b.RawText == nil {
				b.RawText = map[string][]byte{}
			}
			b.RawText[string(path)] = []byte(text)
			return validText(text)
		}
		return leaf
	})
	slices.Sort(b.Bytes)
}

func (b *binary) restore(leaves func(visitor)) error {
	left := len(b.Bytes) + len(b.RawText)
	if left == 0 {
		return nil
	}
	slices.Sort(b.Bytes)
	leaves(func(path []byte, leaf any) any {
		text, _ := leaf.(string)
		if raw, ok := b.RawText[string(path)]; ok && validText(string(raw)) == text {
			left--
			return string(raw)
		}
		if _, ok := slices.BinarySearch(b.Bytes, string(path)); ok {
			if data, err := base64.StdEncoding.DecodeString(text); err == nil {
				left--
				return data
			}
		}
		return leaf
	})
	if left != 0 {
		return errors.New("an entry of bytes or rawText does not match the value that it points to")
	}
	return nil
}

func validText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func (m *message) leaves(v visitor) {
	v.text(nil, "/role", &m.Role)
	v.parts([]byte("/content"), m.Content)
	v.value([]byte("/metadata"), m.Metadata)
}

func (a *artifact) leaves(v visitor) {
	v.text(nil, "/name", &a.Name)
	v.parts([]byte("/parts"), a.Parts)
	v.value([]byte("/metadata"), a.Metadata)
}

func (v visitor) parts(list []byte, parts []*part) {
	for i, p := range parts {
		if p == nil {
			continue
		}
		path := indexed(list, i)
		v.text(path, "/text", p.Text)
		v.text(path, "/reasoning", p.Reasoning)
		v.text(path, "/contentType", p.ContentType)
		p.Data = v.value(append(path, "/data"...), p.Data)
		v.value(append(path, "/custom"...), p.Custom)
		v.value(append(path, "/metadata"...), p.Metadata)
		if m := p.Media; m != nil {
			v.text(path, "/media/contentType", &m.ContentType)
			v.text(path, "/media/url", &m.URL)
		}
		if r := p.ToolRequest; r != nil {
			v.text(path, "/toolRequest/name", &r.Name)
			v.text(path, "/toolRequest/ref", &r.Ref)
			r.Input = v.value(append(path, "/toolRequest/input"...), r.Input)
		}
		if r := p.ToolResponse; r != nil {
			v.text(path, "/toolResponse/name", &r.Name)
			v.text(path, "/toolResponse/ref", &r.Ref)
			r.Output = v.value(append(path, "/toolResponse/output"...), r.Output)
			v.parts(append(path, "/toolResponse/content"...), r.Content)
		}
		if p.Resource != nil {
			v.text(path, "/resource/uri", &p.Resource.URI)
		}
	}
}

func (v visitor) text(path []byte, field string, s *string) {
	if s != nil {
		if text, ok := v(append(path, field...), *s).(string); ok {
			*s = text
		}
	}
}

var escapeStep = strings.NewReplacer("~", "~0", "/", "~1")

// value changes arrays and objects in place.
func (v visitor) value(path []byte, value any) any {
	switch value := value.(type) {
	case string, []byte:
		return v(path, value)
	case []any:
		for i, elem := range value {
			value[i] = v.value(indexed(path, i), elem)
		}
	case map[string]any:
		keys := slices.Sorted(maps.Keys(value))
		for i, key := range keys {
			if keys[i] = validText(key); keys[i] != key { // A pointer must be able to name it.
				value[keys[i]] = value[key]
				delete(value, key)
			}
		}
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			value[key] = v.value(append(append(path, '/'), escapeStep.Replace(key)...), value[key])
		}
	}
	return value
}

func indexed(path []byte, i int) []byte { return strconv.AppendInt(append(path, '/'), int64(i), 10) }
