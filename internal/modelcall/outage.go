package modelcall

import (
	"context"
	"errors"
	"slices"

	"github.com/firebase/genkit/go/ai"
)

// How many turns in a row must have failed before an outage is doubted. Most are real,
// so a struggling provider is spared the probes for a while.
const (
	outageTurns      = 5
	heavyOutageTurns = 3 // If something bulky or outside is new.
)

// probeText names JSON, since OpenAI's JSON mode refuses a request that does not.
const probeText = "This is a test of the connection. Answer with an empty JSON object."

// Probe returns a view with none of the conversation, if a call failed with an outage
// and it is time to doubt that. Content can draw the same error, and only another
// request can tell the two apart. An outage that ends lets the whole request through
// after the probe. If that fails again, see [Verdict.Despite].
func (v View) Probe(verdict Verdict) (probe View, due bool) {
	if verdict.Outcome != Outage {
		return View{}, false
	}
	switch e := v.evidence(); {
	case e.failures >= heavyOutageTurns && slices.ContainsFunc(e.unproven, isHeavy):
	case verdict.limited && (e.trial == nil || len(e.parts(isHeavy)) == 0):
		return View{}, false // A limit on tokens lets a probe through, and stops an honest request.
	case e.failures >= outageTurns, e.trial != nil:
	case v.Traceless && !e.begun && v.Plugin != "": // A model of the user's own may be a test's script.
	default:
		return View{}, false
	}
	v.Messages = append(slices.Clip(v.Messages[:leadingSystem(v.Messages)]), ai.NewUserTextMessage(probeText))
	v.Context = ""
	return v, true
}

// Despite is the verdict on a call that came after a probe was answered. If it fails
// with the outage that the probe was to test, its content is suspected.
func (v Verdict) Despite(outage Verdict) Verdict {
	if v.Outcome == Outage && outage.Outcome == Outage && v.limited == outage.limited {
		return Verdict{Outcome: Doubtful, Err: doubtedError{v.Err}, limited: v.limited}
	}
	return v
}

type doubtedError struct{ error }

func (e doubtedError) Unwrap() error { return e.error }

// Suspect reports whether a call's content may have caused its error. Unlike an
// outage or a bad key, an error that says nothing of its cause counts.
func Suspect(err error) bool {
	if err == nil {
		return false
	}
	return blame(err).Outcome >= Doubtful || errors.As(err, &doubtedError{})
}

type tracelessKey struct{}

// WithTraceless sets [View.Traceless] for the calls that are made with the context.
func WithTraceless(ctx context.Context, traceless bool) context.Context {
	if IsTraceless(ctx) == traceless {
		return ctx
	}
	return context.WithValue(ctx, tracelessKey{}, traceless)
}

// IsTraceless returns what [WithTraceless] set.
func IsTraceless(ctx context.Context) bool { return ctx.Value(tracelessKey{}) == true }
