package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/terminal"
)

func printMessages(w io.Writer, messages []*ai.Message) {
	for _, m := range messages {
		if m != nil {
			fmt.Fprintf(w, "\n%s:\n", name(string(m.Role)))
			printParts(w, m.Content)
		}
	}
}

// printParts joins neighbouring text, and gives each other part a line with a label.
func printParts(w io.Writer, parts []*ai.Part) {
	var text strings.Builder
	for _, p := range parts {
		switch {
		case p == nil:
		case p.IsText():
			text.WriteString(p.Text)
		default:
			indented(w, text.String())
			text.Reset()
			indented(w, partText(p))
		}
	}
	indented(w, text.String())
}

func partText(p *ai.Part) string {
	switch {
	case p.IsReasoning():
		return "[thinking] " + p.Text
	case p.IsMedia():
		return mediaText(p)
	case p.IsToolRequest() && p.ToolRequest != nil:
		return "[tool] " + name(p.ToolRequest.Name) + " " + terminal.Value(p.ToolRequest.Input)
	case p.IsToolResponse() && p.ToolResponse != nil:
		text := "[result] " + resultText(p.ToolResponse)
		for _, extra := range p.ToolResponse.Content {
			if extra.IsText() {
				text += "\n" + extra.Text
			} else if extra != nil {
				text += "\n" + partText(extra)
			}
		}
		return text
	}
	return "[part] " + terminal.Value(p)
}

func resultText(result *ai.ToolResponse) string {
	return name(result.Name) + " " + terminal.Value(result.Output)
}

// mediaText gives the size of inline media in place of its bytes.
func mediaText(p *ai.Part) string {
	where := p.Text
	if head, data, _ := strings.Cut(p.Text, ","); strings.HasPrefix(head, "data:") {
		where = fmt.Sprintf("%.60s,… (%d characters)", head, len(data))
	}
	return "[" + terminal.OneLine(cmp.Or(p.ContentType, "media")) + "] " + terminal.OneLine(clip(where, 500))
}

// printInterrupt never shortens the input: it is what a person approves.
func printInterrupt(w io.Writer, interrupt *chat.Interrupt) {
	fmt.Fprintf(w, "\nWaiting for approval: %s %s\n", name(interrupt.Name), terminal.Value(interrupt.Input))
	if len(interrupt.Metadata) > 0 {
		indented(w, terminal.Value(interrupt.Metadata))
	}
}
