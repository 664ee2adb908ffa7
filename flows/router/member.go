package router

import (
	"strings"
	"unicode"

	"github.com/firebase/genkit/go/core/status"
	"golang.org/x/text/unicode/norm"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Member is one of the handlers that a router chooses from.
type Member struct {
	Name string
	// Description tells a classifier what the member is for.
	Description string
	// ID is how classifiers and the history name the member. It has no slash. By
	// default it is the name as a slug: "Tech Support" is "tech-support".
	ID      string
	Handler sessionrunner.TurnHandler

	// SharedHistory shows the member the whole conversation, not just its own turns.
	SharedHistory bool
	// Unsaved leaves the member's turns out of the history. One that has paused or
	// failed is kept until it has been resumed, retried or passed over. If the
	// outermost router is inside a Scope, they are stored, but shown to no member.
	Unsaved bool
	// MaxToolRounds caps the tool rounds of a turn, as flows.WithMaxToolRounds does.
	// Zero sets no cap.
	MaxToolRounds int
}

// checked returns the member with its ID filled in.
func (m Member) checked() (Member, error) {
	if m.ID == "" {
		m.ID = slug(m.Name)
	}
	switch {
	case strings.TrimSpace(m.Name) == "":
		return m, invalid("a member has no name")
	case m.ID == "":
		return m, invalid("the name %q has no letter or digit to make an ID of: set the member's ID", m.Name)
	case strings.ContainsFunc(m.ID, unfitForID):
		return m, invalid("the ID %q must be UTF-8 without slashes, spaces or control characters", m.ID)
	case m.Handler == nil:
		return m, invalid("the member %q has no handler", m.Name)
	case m.MaxToolRounds < 0:
		return m, invalid("the member %q has a negative MaxToolRounds", m.Name)
	}
	return m, nil
}

func unfitForID(r rune) bool {
	return r == '/' || r == unicode.ReplacementChar || unicode.IsSpace(r) || unicode.IsControl(r)
}

// slug joins a name's words, of any script, with hyphens and in lower case.
func slug(name string) string {
	words := strings.FieldsFunc(strings.ToLower(norm.NFC.String(name)), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mn, unicode.Mc) || unicode.Is(unicode.Variation_Selector, r)
	})
	return strings.Join(words, "-")
}

func invalid(format string, args ...any) error {
	return status.Errorf(status.ErrInvalidArgument, "router: "+format, args...)
}
