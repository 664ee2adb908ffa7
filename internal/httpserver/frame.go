package httpserver

import (
	"encoding/json"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/wire"
)

// Frames are shaped for Genkit's JavaScript client. It throws on comments and
// id lines, and corrupts a character that is split across two reads; so every
// frame is one data line of ASCII.

const keepAliveFrame = "data: {\"message\":{}}\n\n"

// appendFrame takes compact JSON, in which only strings can hold other than ASCII.
func appendFrame(b []byte, field string, data []byte) []byte {
	b = append(append(append(b, `data: {"`...), field...), `":`...)
	start := 0
	for i := 0; i < len(data); {
		if data[i] < utf8.RuneSelf {
			i++
			continue
		}
		r, size := utf8.DecodeRune(data[i:])
		b = appendEscape(append(b, data[start:i]...), r)
		i += size
		start = i
	}
	return append(append(b, data[start:]...), "}\n\n"...)
}

// appendChunkFrame writes the usual chunk, a piece of text, without reflection.
func appendChunkFrame(b []byte, chunk *aix.AgentStreamChunk) ([]byte, error) {
	if !isBareText(chunk) {
		data, err := json.Marshal(chunk)
		return appendFrame(b, "message", data), err
	}
	m := chunk.ModelChunk
	b = appendString(append(b, `data: {"message":{"modelChunk":{"content":[{"text":`...), m.Content[0].Text)
	b = strconv.AppendInt(append(b, `}],"index":`...), int64(m.Index), 10)
	if m.Role != "" {
		b = appendString(append(b, `,"role":`...), string(m.Role))
	}
	return append(b, "}}}\n\n"...), nil
}

// addCursor puts a cursor, unless it is zero, into the last frame of b.
func addCursor(b []byte, c wire.Cursor) []byte {
	if c.Attempt == 0 {
		return b
	}
	const end = "}\n\n"
	b = strconv.AppendInt(append(b[:len(b)-len(end)], `,"seq":`...), int64(c.Seq), 10)
	b = strconv.AppendInt(append(b, `,"attempt":`...), c.Attempt, 10)
	return append(b, end...)
}

func isBareText(chunk *aix.AgentStreamChunk) bool {
	m := chunk.ModelChunk
	if m == nil || chunk.Artifact != nil || chunk.TurnEnd != nil || len(chunk.CustomPatch) > 0 || m.Aggregated || m.Custom != nil || len(m.Content) != 1 {
		return false
	}
	p := m.Content[0]
	return p != nil && p.Kind == ai.PartText && p.Text != "" && len(p.Metadata) == 0 && len(p.Custom) == 0
}

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r == '\n':
			b = append(b, `\n`...)
		case r < ' ' || r >= utf8.RuneSelf || r == '<' || r == '>' || r == '&':
			b = appendEscape(b, r)
		default:
			b = append(b, byte(r))
		}
	}
	return append(b, '"')
}

func appendEscape(b []byte, r rune) []byte {
	if r > 0xFFFF {
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(b, high), low)
	}
	const hex = "0123456789abcdef"
	return append(b, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
