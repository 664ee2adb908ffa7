package flows

import (
	"cmp"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/google/uuid"
)

// tidy returns a copy of a model's message that is fit to act on and to store.
// The request is the conversation that it answers.
func tidy(reply *ai.Message, request []*ai.Message) *ai.Message {
	if reply == nil {
		return &ai.Message{Role: ai.RoleModel}
	}
	m := &ai.Message{Role: cmp.Or(reply.Role, ai.RoleModel), Metadata: reply.Metadata, Content: joinText(reply.Content)}
	if !slices.ContainsFunc(m.Content, isRequest) {
		return m
	}
	taken := refsIn(request)
	for i, p := range m.Content {
		if !isRequest(p) {
			continue
		}
		call := *p.ToolRequest
		// An approval names its request by the ref, and some servers give every call the same.
		if call.Ref == "" || taken[call.Ref] {
			call.Ref = uuid.NewString()
		}
		taken[call.Ref] = true
		// Gemini's call without arguments would become null, which a tool's schema refuses.
		if arguments, ok := call.Input.(map[string]any); ok && arguments == nil {
			call.Input = map[string]any{}
		}
		m.Content[i] = p.Clone()
		m.Content[i].ToolRequest = &call
	}
	return m
}

func refsIn(messages []*ai.Message) map[string]bool {
	refs := map[string]bool{}
	for _, m := range messages {
		for _, p := range m.Content {
			if isRequest(p) {
				refs[p.ToolRequest.Ref] = true
			}
		}
	}
	return refs
}

// joinText makes one part of each run of bare text or reasoning. The Ollama and
// Gemini plugins return a part for each chunk, and every later call pays by the part.
func joinText(parts []*ai.Part) (joined []*ai.Part) {
	for len(parts) > 0 {
		first, n := parts[0], 1
		for isBare(first) && n < len(parts) && isBare(parts[n]) && parts[n].Kind == first.Kind && parts[n].ContentType == first.ContentType {
			n++
		}
		if n > 1 {
			var text strings.Builder
			for _, p := range parts[:n] {
				text.WriteString(p.Text)
			}
			first = &ai.Part{Kind: first.Kind, ContentType: first.ContentType, Text: text.String()}
		}
		joined, parts = append(joined, first), parts[n:]
	}
	return joined
}

// isBare reports whether a part is only words: it has no signature, and is not JSON.
func isBare(p *ai.Part) bool {
	return (p.IsText() || p.IsReasoning()) && len(p.Metadata)+len(p.Custom) == 0 && p.ContentType != "application/json"
}

func isBlank(p *ai.Part) bool { return isBare(p) && p.Text == "" }

// withoutBlanks leaves out empty text and empty messages, such as a blocked reply,
// which providers refuse. A final message of the user's stays: it is the question.
func withoutBlanks(messages []*ai.Message) []*ai.Message {
	kept := make([]*ai.Message, 0, len(messages))
	for i, m := range messages {
		said := m
		if slices.ContainsFunc(m.Content, isBlank) {
			said = m.Clone()
			said.Content = slices.DeleteFunc(said.Content, isBlank)
		}
		if len(said.Content) > 0 {
			kept = append(kept, said)
		} else if i == len(messages)-1 && m.Role == ai.RoleUser {
			kept = append(kept, m)
		}
	}
	return kept
}
