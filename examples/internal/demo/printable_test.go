package demo

import (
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
