package draft

import (
	"fmt"
	"slices"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/exact"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/state"
)

// Continue replaces the history with a model call's whole conversation, less
// what the call injected. The conversation must begin with the history.
func (v *View) Continue(conversation []*ai.Message) error {
	for {
		before := v.Items()
		items, err := continued(before, conversation)
		if err != nil {
			return err
		}
		done := false
		err = v.edit(func(l state.List) (state.List, error) {
			if done = slices.Equal(l.Items(), before); done {
				l = l.Replace(items)
			}
			return l, nil
		})
		if done || err != nil {
			return err
		}
	}
}

func continued(history []string, conversation []*ai.Message) ([]string, error) {
	// The history's own system messages stay as they are: the call may have added
	// to them, and has put its own in front.
	own := 0
	for own < len(history) && codec.Role(history[own]) == ai.RoleSystem {
		own++
	}
	given := 0
	for len(conversation) > 0 {
		n := systemLength(conversation, history)
		if n == 0 {
			break
		}
		conversation, given = conversation[n:], given+1
	}
	if given < own {
		return nil, diverged(given, "is not its system message")
	}

	items := append(make([]string, 0, own+len(conversation)), history[:own]...)
	for _, m := range conversation {
		i, stored := len(items), ""
		if i < len(history) {
			stored = history[i]
		}
		item, err := codec.EncodeMessage(m, stored)
		if err == nil && item != stored && slices.ContainsFunc(m.Content, isInjected) {
			if m = withoutInjected(m, stored); len(m.Content) == 0 {
				continue
			}
			item, err = codec.EncodeMessage(m, stored)
		}
		if err != nil {
			return nil, Unsavable(exact.Under(fmt.Sprintf("messages[%d]", i), err))
		}
		if stored != "" && codec.Role(stored) != m.Role {
			return nil, diverged(i, fmt.Sprintf("has the role %q, not %q", m.Role, codec.Role(stored)))
		}
		items = append(items, item)
	}
	if len(items) < len(history) {
		return nil, diverged(len(items), "is missing")
	}
	return items, nil
}

// systemLength returns how many messages at the front stand for one system
// message. For a model without that role, Genkit makes it an exchange of two.
func systemLength(conversation []*ai.Message, history []string) int {
	const preface = "SYSTEM INSTRUCTIONS:\n"
	m := conversation[0]
	switch {
	case m == nil:
		return 0
	case m.Role == ai.RoleSystem:
		return 1
	case m.Role != ai.RoleUser || len(conversation) < 2 || len(m.Content) < 2 || !m.Content[0].IsText() || m.Content[0].Text != preface:
		return 0
	}
	if item, err := codec.EncodeMessage(m, ""); err != nil || slices.Contains(history, item) {
		return 0 // A user really said that.
	}
	return 2
}

func isInjected(p *ai.Part) bool {
	purpose, _ := p.Metadata["purpose"].(string)
	return purpose == "context" || purpose == "output"
}

// withoutInjected keeps the parts that only look injected: those that the stored
// message, if there is one, had before the call.
func withoutInjected(m *ai.Message, stored string) *ai.Message {
	var had []*ai.Part
	if stored != "" {
		if before, err := codec.DecodeMessages([]string{stored}); err == nil {
			had = before[0].Content
		}
	}
	content := slices.DeleteFunc(slices.Clone(m.Content), func(p *ai.Part) bool {
		return isInjected(p) && !slices.ContainsFunc(had, func(old *ai.Part) bool { return isInjected(old) && old.Text == p.Text })
	})
	return &ai.Message{Role: m.Role, Metadata: m.Metadata, Content: content}
}

func diverged(i int, how string) error {
	return fault.New(status.ErrFailedPrecondition,
		"TurnResult.Messages does not continue the session's history: message %d %s. "+
			"Leave it nil, and use AddMessages to add a reply or SetMessages to rewrite the history", i, how)
}
