package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/internal/terminal"
)

// refJSON names a session in every command's JSON.
type refJSON struct {
	Agent string `json:"agent"`
	Owner string `json:"owner"`
	ID    string `json:"sessionId"`
}

func refsJSON(refs []admin.Ref) []refJSON {
	list := make([]refJSON, len(refs))
	for i, ref := range refs {
		list[i] = refJSON(ref)
	}
	return list
}

func (a *app) printJSON(v any) error {
	text, err := terminal.JSON(v, "  ")
	if err != nil {
		return err
	}
	return a.printf("%s\n", text)
}

// printf prints a result, which unlike a note on stderr must not be lost unnoticed.
func (a *app) printf(format string, args ...any) error {
	_, err := fmt.Fprintf(a.stdout, format, args...)
	return err
}

// table returns rows in aligned columns, by the width that a terminal gives their
// characters. Each cell must be printable, and on one line.
func table(rows [][]string) string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)+2)
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

// name returns an ID or a name as a cell: a dash if it is empty, and quoted if
// it could be misread as it is.
func name(text string) string {
	switch {
	case text == "":
		return "-"
	case text == "-", text[0] == '"', text != strings.TrimSpace(text), text != terminal.OneLine(text):
		return strconv.Quote(text)
	}
	return text
}

// describe names a session in a sentence.
func describe(ref admin.Ref) string {
	if ref.Owner == "" {
		return fmt.Sprintf("session %q of agent %q", ref.ID, ref.Agent)
	}
	return fmt.Sprintf("session %q of agent %q and owner %q", ref.ID, ref.Agent, ref.Owner)
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// clip cuts text to a width, between characters.
func clip(text string, width int) string {
	for rest, state, used := text, -1, 0; rest != ""; {
		kept := text[:len(text)-len(rest)]
		var w int
		_, rest, w, state = uniseg.FirstGraphemeClusterInString(rest, state)
		if used += w; used > width {
			return kept + "…"
		}
	}
	return text
}

// indented prints untrusted text away from the margin, where it cannot pass for a heading.
func indented(w io.Writer, text string) {
	for line := range strings.Lines(terminal.Printable(text)) {
		fmt.Fprintln(w, strings.TrimRight("  "+line, " \n"))
	}
}
