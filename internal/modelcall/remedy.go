package modelcall

import (
	"errors"
	"reflect"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/internal/toolcall"
)

const (
	// bulky is the size from which a part is suspected for its size alone.
	bulky = 16 << 10
	// small is the size below which a conversation fits any model, whatever the error says.
	small = 2 << 10
)

// Remedies returns at most two smaller views to try in turn, after a call that
// was not answered. Resumed says that the request goes on with a tool loop that
// an earlier turn began.
//
// If unsure is set, an outage may have ended just as a remedy was tried. The first
// then counts only if the whole request fails again after it. No call is left for
// that check after the second, which holds [Omissions.Once] unless the turn before went as far.
func (v View) Remedies(verdict Verdict, resumed bool) (remedies []Omissions, unsure bool) {
	if verdict.Outcome <= Outage {
		return nil, false
	}
	e := v.evidence()
	about := verdict.complaint
	if about == aboutSize && e.size() < small {
		about = aboutNothing
	}
	first := e.likeliest(about, resumed)
	remedies = []Omissions{first, e.lastResort(first, about)}
	switch outcome := verdict.Outcome; {
	case outcome == Rejected, outcome == Blocked && e.failures > 0 && e.trial == nil:
	case verdict.limited: // It may be a limit on tokens, which lasts however often it is tested.
		remedies = []Omissions{e.without(e.parts(isHeavy)), e.onlyQuestion()}
		remedies[0].Once, remedies[1].Once = true, true
	case e.trial != nil:
		remedies, unsure = []Omissions{e.afterTrial(), e.onlyQuestion()}, true
		remedies[1].Once = e.trialKeptTurns()
	case e.failures > 0, e.switched && outcome != Blocked:
		// Failures that an outage explains are no evidence.
		remedies[0].Once = e.failures == 0 || errors.As(verdict.Err, &doubtedError{})
		remedies[1].Once, unsure = true, true
	case outcome == Blocked && len(e.unproven) > 0:
		remedies = []Omissions{e.without(e.unproven)}
	case e.begun, v.Plugin == "":
		// The next message has evidence to go by. A model of the user's own is
		// taken at its word until then, since it may be a test's script.
		return nil, false
	default: // Nothing points to one part, and there is one call to spare besides the check.
		remedies, unsure = []Omissions{e.onlyQuestion()}, true
		remedies[0].Once = true
	}
	tried := v.Request(Omissions{})
	return slices.DeleteFunc(remedies, func(o Omissions) bool {
		before := tried
		tried = v.Request(o)
		return reflect.DeepEqual(before, tried)
	}), unsure
}

// evidence is what a conversation tells about why its request may have failed.
type evidence struct {
	View
	entries  []entry // Without the system messages in front.
	question int     // The entry that is being answered. It is never left out.
	begun    bool    // The model has answered the question.
	inLoop   bool    // It did so with tool calls.

	unproven []*ai.Part // What no model has accepted yet, but for the question.
	failures int        // The turns since a model last answered, not counting this one.
	switched bool       // Another model gave that answer.
	trial    *entry     // That answer, if its request left something out for that once.
}

func (v View) evidence() *evidence {
	lead := leadingSystem(v.Messages)
	e := &evidence{View: v, entries: slices.DeleteFunc(v.entries(Omissions{}), func(n entry) bool { return n.at < lead })}
	accepted, marked := -1, false
	for i, n := range e.entries {
		switch {
		case n.Role == ai.RoleModel && !n.record.Refused:
			accepted = i
			e.switched = n.record.Model != "" && n.record.Model != v.Model
			if e.trial = nil; n.record.isTrial() {
				e.trial = &e.entries[i]
			}
		case n.question, n.Role == ai.RoleUser && !marked:
			e.question, marked = i, n.question
		}
	}
	e.begun = accepted > e.question
	e.inLoop = e.begun && e.entries[len(e.entries)-1].Role != ai.RoleModel
	for i := accepted + 1; i < len(e.entries); i++ {
		n := e.entries[i]
		if accepted < e.question && e.question <= i || isSummary(n.Message) {
			continue
		}
		e.unproven = append(e.unproven, n.intact...)
		if i < e.question && n.Role != ai.RoleModel {
			e.failures++
		}
	}
	return e
}

// likeliest is the smallest remedy that fits the evidence. The first suspect is
// what no model has accepted; then come bulky or outside things; then the oldest turns.
func (e *evidence) likeliest(about complaint, resumed bool) Omissions {
	outside, newOutside := e.parts(isOutside), filter(e.unproven, isOutside)
	switch {
	case about == aboutForm, about == aboutNothing && resumed && e.loopHasSignedReasoning():
		return e.without(nil)
	case about == aboutSize:
		if large := filter(e.unproven, func(p *ai.Part) bool { return sizeOf(p) > 1<<10 }); 2*sizeOfAll(large) >= e.size() {
			return e.without(large)
		}
		return e.shrunk(nil, 2)
	case about == aboutMedia && len(newOutside) > 0 && !e.switched:
		return e.without(newOutside)
	case about == aboutMedia && len(outside) > 0:
		return e.without(outside)
	case len(e.unproven) > 0 && e.switched:
		return e.without(e.unproven, outside)
	case len(e.unproven) > 0:
		return e.without(e.unproven)
	}
	if heavy := e.parts(isHeavy); len(heavy) > 0 {
		return e.without(heavy)
	}
	return e.shrunk(nil, 2)
}

// lastResort leaves only the question, so that a harmless one is answered. In a
// tool loop it goes less far: if that turn fails, the next has two tries of its own.
func (e *evidence) lastResort(first Omissions, about complaint) Omissions {
	switch {
	case !e.inLoop:
		return e.onlyQuestion()
	case about == aboutSize:
		return e.shrunk(nil, 8)
	case !first.Loses() && about == aboutForm:
		first.Anew = true
		return first
	case !first.Loses():
		first = e.without(e.unproven)
		first.Anew = true
		return first
	}
	return e.shrunk(slices.Concat(e.unproven, e.parts(isOutside)), 2)
}

// onlyQuestion leaves out all that precedes the question.
func (e *evidence) onlyQuestion() Omissions {
	var summaries []*ai.Part
	for _, n := range e.entries[:min(e.question, len(e.entries))] {
		if isSummary(n.Message) {
			summaries = append(summaries, n.intact...)
		}
	}
	return e.from(e.question, summaries)
}

// trialKeptTurns reports whether the trial left out single parts, and no whole turn.
func (e *evidence) trialKeptTurns() bool {
	o := e.trial.record.LeftOut
	return o.Keep == 0 && len(o.Parts) > 0
}

// leftOutOfTrial returns the parts that were notes in the trial's request.
func (e *evidence) leftOutOfTrial() (parts []*ai.Part) {
	then := e.View
	then.Messages = then.Messages[:e.trial.at]
	for _, n := range then.entries(*e.trial.record.LeftOut) {
		parts = append(parts, filter(n.said, func(p *ai.Part) bool { return !slices.Contains(n.intact, p) })...)
	}
	return parts
}

// afterTrial is the remedy once a trial has shown that the cause precedes it. Unless
// the trial points to single parts, it suspects the last reply to a whole request,
// which no model has taken back, what followed it up to the trial, and the size.
func (e *evidence) afterTrial() Omissions {
	var suspects []*ai.Part
	if e.failures > 0 {
		suspects = slices.Clone(e.unproven)
	}
	if e.trialKeptTurns() {
		return e.without(suspects, e.leftOutOfTrial())
	}
	tried, before := false, false // The walk has passed the trial's reply, and its question.
	for _, n := range slices.Backward(e.entries) {
		if before && !isSummary(n.Message) {
			suspects = append(suspects, n.intact...)
		}
		if before && n.Role == ai.RoleModel && !n.record.Refused {
			break
		}
		tried = tried || n.record.isTrial()
		before = before || tried && n.Role == ai.RoleUser
	}
	if suspects = append(suspects, e.parts(isOutside)...); e.size() < bulky {
		return e.without(suspects)
	}
	return e.shrunk(suspects, 2)
}

// shrunk leaves out the given parts, and then as much as it takes to divide the
// size by n: old bulky parts, the oldest turns, and this turn's oldest tool rounds.
func (e *evidence) shrunk(parts []*ai.Part, n int) Omissions {
	total := e.size()
	excess := total - total/n
	gone := map[*ai.Part]bool{}
	drop := func(p *ai.Part) {
		if !gone[p] {
			gone[p], excess = true, excess-sizeOf(p)
		}
	}
	for _, p := range parts {
		drop(p)
	}
	for _, old := range e.entries[:e.question] {
		for _, p := range old.intact {
			if excess > 0 && !gone[p] && !p.IsReasoning() && sizeOf(p) >= max(bulky, total/10) {
				parts = append(parts, p)
				drop(p)
			}
		}
	}
	start := 0
	for ; start < e.question && (excess > 0 || start > 0 && e.entries[start].Role != ai.RoleUser); start++ {
		if old := e.entries[start]; !isSummary(old.Message) {
			for _, p := range old.intact {
				drop(p)
			}
		}
	}
	for _, recent := range e.entries[min(e.question+1, len(e.entries)):] {
		for _, p := range recent.intact {
			if excess > 0 && e.inLoop && !gone[p] && !p.IsReasoning() && sizeOf(p) > 256 { // Or its note would be no shorter.
				parts = append(parts, p)
				drop(p)
			}
		}
	}
	return e.from(start, parts)
}

// from leaves out the turns before an entry, and the given parts.
func (e *evidence) from(start int, parts []*ai.Part) Omissions {
	o := e.without(parts)
	if slices.ContainsFunc(e.entries[:start], func(n entry) bool { return !isSummary(n.Message) }) {
		o.Keep = len(e.Messages) - e.entries[start].at
	}
	return o
}

// without leaves out parts. Every remedy is plain, since any change to a request
// breaks the signatures of the reasoning in it.
func (e *evidence) without(lists ...[]*ai.Part) Omissions {
	o := Omissions{For: e.Model, Plain: true}
	chosen := map[*ai.Part]bool{}
	for _, p := range slices.Concat(lists...) {
		chosen[p] = !p.IsReasoning()
	}
	passed := map[string]int{}
	for _, n := range slices.Backward(e.entries) {
		for _, p := range slices.Backward(n.said) {
			digest := digestOf(p)
			if chosen[p] {
				o.Parts = append(o.Parts, PartRef{Digest: digest, Skip: passed[digest]})
			}
			passed[digest]++
		}
	}
	return o
}

// parts returns those that match, outside the question.
func (e *evidence) parts(match func(*ai.Part) bool) (found []*ai.Part) {
	for i, n := range e.entries {
		if i < e.question || i > e.question && e.inLoop {
			found = append(found, filter(n.intact, match)...)
		}
	}
	return found
}

func (e *evidence) size() (size int) {
	for _, n := range e.entries {
		size += sizeOfAll(n.Content)
	}
	return size
}

func (e *evidence) loopHasSignedReasoning() bool {
	return e.inLoop && slices.ContainsFunc(e.entries[e.question:], func(n entry) bool {
		return !n.plain && slices.ContainsFunc(n.Content, func(p *ai.Part) bool { return p.IsReasoning() && isSigned(p) })
	})
}

// isOutside reports whether a part is, or holds, something other than words and calls.
func isOutside(p *ai.Part) bool {
	if toolcall.IsResponse(p) {
		return len(p.ToolResponse.Content) > 0
	}
	return !p.IsText() && !p.IsReasoning() && !p.IsToolRequest()
}

func isHeavy(p *ai.Part) bool { return isOutside(p) || !p.IsReasoning() && sizeOf(p) >= bulky }

func filter(parts []*ai.Part, match func(*ai.Part) bool) []*ai.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(p *ai.Part) bool { return !match(p) })
}
