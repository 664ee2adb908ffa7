package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// isControl reports whether a terminal would obey r, or reorder text for it.
func isControl(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

// Printable makes text safe for a terminal. It keeps line feeds and tabs, drops
// carriage returns, and spells out other control characters and those that
// reorder text. It is as safe on the pieces of a stream as on the whole.
func Printable(text string) string { return spell(strings.ReplaceAll(text, "\r", ""), "\n\t") }

// OneLine spells out every control character, so that text stays on its line.
func OneLine(text string) string { return spell(text, "") }

func spell(text, keep string) string {
	var b strings.Builder
	for _, r := range text {
		if isControl(r) && !strings.ContainsRune(keep, r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// EscapeJSON gives valid JSON the same meaning without DEL, C1 or bidi controls,
// which JSON allows in strings as they are. It may return data itself.
func EscapeJSON(data []byte) []byte {
	if !bytes.ContainsFunc(data, isJSONControl) {
		return data
	}
	var b bytes.Buffer
	b.Grow(len(data))
	for _, r := range string(data) {
		if isJSONControl(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.Bytes()
}

func isJSONControl(r rune) bool { return r > '~' && isControl(r) }

// JSON returns v as JSON that is safe to print, on one line if indent is empty.
func JSON(v any, indent string) (string, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(v)
	return string(EscapeJSON(bytes.TrimSpace(b.Bytes()))), err
}

// Value returns v on one line, for a person to read.
func Value(v any) string {
	text, err := JSON(v, "")
	if err != nil {
		return OneLine(fmt.Sprint(v))
	}
	return text
}
