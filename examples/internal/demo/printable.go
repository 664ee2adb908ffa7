package demo

import (
	"fmt"
	"strings"
	"unicode"
)

// Printable makes text safe for a terminal. It keeps line feeds and tabs, drops
// carriage returns, and spells out other control characters and those that
// reorder text. It is as safe on the pieces of a stream as on the whole.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\r':
		case r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
