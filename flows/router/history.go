package router

import (
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Keys of a message's metadata.
const (
	authorKey   = "author"
	routedToKey = "routedTo" // On a user's message that got no reply to tell its member by.
	unsavedKey  = "unsaved"
)

// Author returns the ID of the member that wrote a message, or "". Where routers
// nest it is a path, such as "support/billing".
func Author(m *ai.Message) string { return label(m, authorKey) }

func label(m *ai.Message, key string) string {
	if m == nil {
		return ""
	}
	value, _ := m.Metadata[key].(string)
	return value
}

// within reports whether path is that of the member, or of one nested in it.
func within(path, member string) bool { return path == member || strings.HasPrefix(path, member+"/") }

// claim marks a message as the member's, unless a nested router was more precise.
func (s seat) claim(m *ai.Message, key string) {
	if m.Metadata == nil {
		m.Metadata = map[string]any{}
	}
	if !within(label(m, key), s.path) {
		m.Metadata[key] = s.path
	}
	if s.Unsaved {
		m.Metadata[unsavedKey] = true
	}
}

// share says whose a message is. The zero share is everybody's.
type share struct {
	member  string
	unsaved bool
}

func shareOf(m *ai.Message, key string) share {
	member := label(m, key)
	return share{member, member != "" && m.Metadata[unsavedKey] == true}
}

// shares divides a history. A tool's response goes with its request, and a user's
// message with its reply.
func shares(history []*ai.Message) []share {
	all := make([]share, len(history))
	for i, m := range history {
		switch {
		case m.Role == ai.RoleTool && i > 0:
			all[i] = all[i-1]
		case Author(m) != "":
			all[i] = shareOf(m, authorKey)
		case label(m, routedToKey) != "":
			all[i] = shareOf(m, routedToKey)
		case m.Role == ai.RoleUser && i+1 < len(history):
			all[i] = shareOf(history[i+1], authorKey)
		}
	}
	return all
}

func keep(history []*ai.Message, wanted func(share) bool) (kept []*ai.Message) {
	for i, s := range shares(history) {
		if wanted(s) {
			kept = append(kept, history[i])
		}
	}
	return kept
}

// view returns the member's own turns, and what is nobody's: the new message, a
// summary, or turns from before the router.
func (s seat) view(history []*ai.Message) []*ai.Message {
	return keep(history, func(sh share) bool { return s.SharedHistory || sh.member == "" || within(sh.member, s.path) })
}

// sign records the author of what the member added.
func (s seat) sign(added []*ai.Message) []*ai.Message {
	for _, m := range added {
		s.claim(m, authorKey)
	}
	return added
}

// claimUnanswered keeps a message that got no reply out of other members' views.
func (s seat) claimUnanswered(sess *sessionrunner.Session) {
	if last := sess.LastMessage(); last != nil && last.Role == ai.RoleUser && Author(last) == "" {
		editLast(sess, func(m *ai.Message) { s.claim(m, routedToKey) })
	}
}

// disown takes the router's marks off the caller's message, which may be a copy
// of a stored one.
func disown(sess *sessionrunner.Session) {
	if last := sess.LastMessage(); Author(last) != "" || label(last, routedToKey) != "" {
		editLast(sess, func(m *ai.Message) {
			delete(m.Metadata, authorKey)
			delete(m.Metadata, routedToKey)
		})
	}
}

func editLast(sess *sessionrunner.Session, edit func(*ai.Message)) {
	history := sess.Messages()
	edit(history[len(history)-1])
	sess.SetMessages(history)
}

// forget drops the turns of unsaved members. If the last message is among them,
// it returns that.
func forget(sess *sessionrunner.Session) (last *ai.Message) {
	history := sess.Messages()
	all := shares(history)
	if !slices.ContainsFunc(all, func(s share) bool { return s.unsaved }) {
		return nil
	}
	sess.SetMessages(keep(history, func(s share) bool { return !s.unsaved }))
	if n := len(history); all[n-1].unsaved {
		return history[n-1]
	}
	return nil
}
