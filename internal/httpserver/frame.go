package httpserver

import (
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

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

func appendEscape(b []byte, r rune) []byte {
	if r > 0xFFFF {
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(b, high), low)
	}
	const hex = "0123456789abcdef"
	return append(b, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
