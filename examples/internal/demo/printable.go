package demo

import "github.com/turnloop-go/turnloop/internal/terminal"

// Printable spells out the control characters in text, which a terminal would obey.
func Printable(text string) string { return terminal.Printable(text) }
