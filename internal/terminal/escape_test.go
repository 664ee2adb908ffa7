package terminal

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"日本語\t'👩\u200d💻'\r\n":    "日本語\t'👩\u200d💻'\n",
		"\x1b[2J\a\b\x00\x7f":    `\x1b[2J\a\b\x00\x7f`,
		"\u009b31m\u202eright":   `\u009b31m\u202eright`,
		"half a character: \x9b": "half a character: \uFFFD",
	} {
		assert.Equal(t, want, Printable(text))
	}
}

func TestOneLine(t *testing.T) {
	assert.Equal(t, `a\r\n\tb\u2066`, OneLine("a\r\n\tb\u2066"))
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	const text = "<日本>\\\x7f\x1b\u009b\u202e"
	escaped := Value(text)
	assert.Equal(t, `"<日本>\\\u007f\u001b\u009b\u202e"`, escaped)
	var back string
	assert.NoError(t, json.Unmarshal([]byte(escaped), &back))
	assert.Equal(t, text, back)
}
