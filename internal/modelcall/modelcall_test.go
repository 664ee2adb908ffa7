package modelcall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/genkitx"
)

type apiError struct {
	StatusCode int
	message    string
}

func (e apiError) Error() string { return e.message }

func TestJudgeErrors(t *testing.T) {
	for want, errs := range map[Verdict][]error{
		{Outcome: Unrelated}: {
			context.Canceled, apiError{401, "no"}, apiError{400, "API key not valid"}, apiError{400, "Your credit balance is too low"},
			apiError{429, "insufficient_quota"},
		},
		{Outcome: Outage}: {
			context.DeadlineExceeded, &net.OpError{Op: "dial", Err: errors.New("refused")}, apiError{503, "the image service is down"},
			apiError{529, "no"}, apiError{500, "Internal server error"}, apiError{503, "internal error"}, apiError{404, "no such model"},
			apiError{504, "the upstream took too long"}, status.Errorf(status.ErrUnavailable, "no"),
		},
		{Outcome: Outage, limited: true}: {
			apiError{429, "Rate limit reached on tokens per min: Limit 30000, Requested 900"}, apiError{429, "Too many tokens, please wait"},
		},
		{Outcome: Doubtful}: {apiError{500, "no"}, apiError{500, "An internal error has occurred. Please retry"}, apiError{403, "no"}, errors.New("no")},
		{Outcome: Rejected}: {apiError{400, "no"}, apiError{422, "no"}, apiError{403, "Your input was flagged"}, status.Errorf(status.ErrInvalidArgument, "no")},
		{Outcome: Rejected, complaint: aboutSize}: {
			apiError{413, "no"}, apiError{429, "Request too large for this model"}, apiError{500, "the input exceeds the available context size"},
			apiError{400, "The input token count exceeds the maximum"},
		},
		{Outcome: Rejected, complaint: aboutForm}:  {apiError{400, "Invalid signature in thinking block"}, apiError{400, "Tool call id must have a length of 9"}},
		{Outcome: Rejected, complaint: aboutMedia}: {apiError{404, "No endpoints support image input"}, errors.New("failed to extract media data")},
	} {
		for _, err := range errs {
			want.Err = err
			assert.Equal(t, want, Judge(nil, err, "", true), err.Error())
		}
	}
}

func TestJudgeResponses(t *testing.T) {
	for _, tc := range []struct {
		plugin genkitx.Plugin
		reason ai.FinishReason
		text   string
		tokens int
		want   Outcome
		fails  bool
	}{
		{"", "", "Hi", 0, Answered, false},
		{"", "other", "Hi", 0, Answered, false},
		{"", "failed", "Hi", 0, Doubtful, true},
		{"", "stop", " ", 0, Empty, false},
		{"", "blocked", "", 0, Blocked, false},
		{genkitx.Gemini, "", "Hi", 9, Outage, true},
		{genkitx.Gemini, "other", "", 9, Doubtful, true},
		{genkitx.OpenAI, "unknown", "Hi", 0, Outage, true},
		{genkitx.OpenAI, "unknown", "Hi", 9, Answered, false},
		{genkitx.Anthropic, "unknown", "Hi", 9, Blocked, false},
		{genkitx.Anthropic, "unknown", "", 9, Rejected, false},
	} {
		resp := &ai.ModelResponse{Message: ai.NewModelTextMessage(tc.text), FinishReason: tc.reason, Usage: &ai.GenerationUsage{InputTokens: tc.tokens}}
		got := Judge(resp, nil, tc.plugin, true)
		assert.Equal(t, tc.want, got.Outcome, tc)
		assert.Equal(t, tc.fails, got.Err != nil, tc)
	}
	assert.Error(t, Judge(nil, nil, "", false).Err)
}

var user, model = ai.NewUserTextMessage, ai.NewModelTextMessage

func round(ref string, output any) []*ai.Message {
	call := ai.NewToolRequestPart(&ai.ToolRequest{Name: "t", Ref: ref, Input: map[string]any{}})
	return []*ai.Message{ai.NewModelMessage(call), ai.NewMessage(ai.RoleTool, nil, ai.NewResponseForToolRequest(call, output))}
}

// gist has a word for each message: its first, or "-" if that is a note.
func gist(messages []*ai.Message) string {
	var words []string
	for _, m := range messages {
		text := m.Text()
		if p := m.Content[0]; p.IsToolResponse() {
			text = fmt.Sprint(p.ToolResponse.Output)
		} else if p.IsToolRequest() {
			text = "call"
		}
		switch {
		case strings.Contains(text, "left out"):
			words = append(words, "-")
		case text != modelFiller:
			words = append(words, strings.Fields(text)[0])
		}
	}
	return strings.Join(words, " ")
}

func TestRemedies(t *testing.T) {
	long := func(word string, n int) string { return word + strings.Repeat(" x", n/2) }
	picture := ai.NewUserMessage(ai.NewMediaPart("image/png", "data:image/png;base64,AAAA"))
	summary := ai.NewMessage(ai.RoleUser, map[string]any{summaryKey: true}, ai.NewTextPart("summary"))
	tooLong, rejected := Verdict{Outcome: Rejected, complaint: aboutSize}, Verdict{Outcome: Rejected}
	trial := model("t")
	Record{Model: "p/m", LeftOut: &Omissions{For: "p/m", Keep: 1, Once: true}}.Stamp(trial)
	narrowTrial := model("t")
	Record{Model: "p/m", LeftOut: &Omissions{For: "p/m", Parts: []PartRef{{Digest: digestOf(ai.NewTextPart("c"))}}, Once: true}}.Stamp(narrowTrial)
	type list = []*ai.Message
	for name, tc := range map[string]struct {
		messages list
		verdict  Verdict
		want     []string
		unsure   bool
	}{
		"only the question": {list{ai.NewSystemTextMessage("s"), user(long("q", 9000))}, tooLong, nil, false},
		"unproven first":    {list{user("a"), model("b"), user("c"), user("q")}, rejected, []string{"a b - q", "- q"}, false},
		"the same words":    {list{user("q"), model("b"), user("q"), user("q")}, rejected, []string{"q b - q", "- q"}, false},
		"then outside":      {list{user("a"), model("b"), picture, model("d"), user("q")}, rejected, []string{"a b - d q", "- q"}, false},
		"then the oldest": {
			list{ai.NewSystemTextMessage("s"), summary, user(long("a", 4000)), model("b"), user(long("c", 2000)), model("d"), user("q")},
			tooLong, []string{"s summary - c d q", "s - - q"}, false,
		},
		"old bulk before old turns": {
			slices.Concat(list{user("a")}, round("1", long("r", 50_000)), list{model("b"), user("q")}), tooLong, []string{"a call - b q", "- q"}, false,
		},
		"a long loop": {
			slices.Concat(list{user("q")}, round("1", long("r", 9000)), round("2", long("s", 4000)), round("3", long("t", 1000))),
			tooLong, []string{"q call - call s call t", "q call - call - call t"}, false,
		},
		"a first block": {list{user("a"), model("b"), user("q")}, Verdict{Outcome: Blocked}, []string{"- q"}, true},
		"after a trial": {list{user("a"), model("b"), user("c"), trial, user("q")}, Verdict{Outcome: Blocked}, []string{"a - c t q", "- q"}, true},
		"after a trial without one part": {
			list{user(long("a", 50_000)), model("b"), user("c"), user("d"), narrowTrial, user("c"), user("q")},
			Verdict{Outcome: Doubtful}, []string{"a b - d t - q", "- q"}, true,
		},
		"a rate limit":      {list{user("a"), model("b"), picture, user("c"), user("q")}, Verdict{Outcome: Doubtful, limited: true}, []string{"a b - c q", "- q"}, false},
		"a first doubt":     {slices.Concat(list{user("q")}, round("1", "r")), Verdict{Outcome: Doubtful}, nil, false},
		"a second doubt":    {list{user("a"), model("b"), user("c"), user("q")}, Verdict{Outcome: Doubtful}, []string{"a b - q", "- q"}, true},
		"a third doubt":     {list{user("a"), model("b"), user("c"), user("d"), user("q")}, Verdict{Outcome: Doubtful}, []string{"a b - - q", "- q"}, true},
		"a long outage":     {list{picture, user("b"), user("c"), user("d"), user("q")}, Verdict{Outcome: Outage}, nil, false},
		"nothing but rules": {list{ai.NewSystemTextMessage("s")}, rejected, nil, false},
	} {
		v := View{Messages: tc.messages, Model: "p/m", Plugin: genkitx.OpenAI}
		remedies, unsure := v.Remedies(tc.verdict, false)
		var got []string
		for _, o := range remedies {
			sent := v.Request(o)
			got = append(got, gist(sent))

			reply := model("reply")
			Record{Model: v.Model, LeftOut: &o}.Stamp(reply)
			later := View{Messages: stored(t, append(slices.Clone(tc.messages), reply, user("q"))), Model: v.Model}
			if o.Once {
				sent = v.Request(Omissions{})
			}
			assert.JSONEq(t, jsonOf(sent), jsonOf(later.Request(Omissions{})[:len(sent)]), "%s: the reply remembers it, unless it was a trial", name)
		}
		assert.Equal(t, tc.want, got, name)
		assert.Equal(t, tc.unsure, unsure, name)
	}
}

func TestWhenAnOutageIsProbed(t *testing.T) {
	type list = []*ai.Message
	failed := func(n int) list { return slices.Repeat(list{user("f")}, n) }
	picture := list{ai.NewUserMessage(ai.NewMediaPart("image/png", "data:image/png;base64,AAAA"))}
	trial := list{model("t")}
	Record{Model: "p/m", LeftOut: &Omissions{For: "p/m", Keep: 1, Once: true}}.Stamp(trial[0])
	for name, tc := range map[string]struct {
		before            list
		traceless         bool
		outage, rateLimit bool
	}{
		"the fifth turn":        {before: failed(4)},
		"the sixth":             {before: failed(5), outage: true},
		"an answer in between":  {before: slices.Concat(failed(5), list{model("b")}, failed(4))},
		"a picture's third":     {before: slices.Concat(picture, failed(1))},
		"a picture's fourth":    {before: slices.Concat(picture, failed(2)), outage: true, rateLimit: true},
		"after a trial":         {before: slices.Concat(failed(1), trial), outage: true},
		"a picture and a trial": {before: slices.Concat(picture, trial), outage: true, rateLimit: true},
		"no failures to go by":  {traceless: true, outage: true},
	} {
		v := View{
			Messages: slices.Concat(list{ai.NewSystemTextMessage("s")}, tc.before, list{user("q")}),
			Model:    "p/m", Plugin: genkitx.OpenAI, Context: "c", Traceless: tc.traceless,
		}
		history := jsonOf(v.Messages)
		for verdict, want := range map[Verdict]bool{{Outcome: Outage}: tc.outage, {Outcome: Outage, limited: true}: tc.rateLimit, {Outcome: Unrelated}: false} {
			probe, due := v.Probe(verdict)
			if assert.Equal(t, want, due, "%s: %+v", name, verdict) && due {
				assert.JSONEq(t, jsonOf(list{ai.NewSystemTextMessage("s"), user(probeText)}), jsonOf(probe.Request(Omissions{})), name)
			}
		}
		assert.Equal(t, history, jsonOf(v.Messages), name)
	}
}

func stored(t *testing.T, messages []*ai.Message) (back []*ai.Message) {
	require.NoError(t, json.Unmarshal([]byte(jsonOf(messages)), &back))
	return back
}

// Whatever a history holds, its request is valid, starts as the one before did, and changes nothing.
func TestRequestsOfRandomHistories(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		v := View{Model: "p/m", Plugin: genkitx.Anthropic}
		var before []*ai.Message
		for range 6 {
			pair := round(fmt.Sprint("ref:", random.IntN(2)), "r")
			v.Messages = append(v.Messages, [][]*ai.Message{
				pair, pair[:1], {model(" ")}, {model("b"), model("c")}, {user("")}, {ai.NewModelMessage(ai.NewReasoningPart("hm", nil))},
				{model("b"), pair[1]}, nil,
			}[random.IntN(8)]...)
			v.Messages = append(v.Messages, user("q"))
			history := jsonOf(v.Messages)
			sent := v.Request(Omissions{})
			require.Equal(t, jsonOf(append([]*ai.Message{}, before...)), jsonOf(sent[:len(before)]))
			before = sent

			remedies, _ := v.Remedies(Verdict{Outcome: Rejected, complaint: complaint(random.IntN(4))}, false)
			for _, o := range append(remedies, Omissions{}) {
				requireValid(t, v.Request(o))
			}
			require.Equal(t, history, jsonOf(v.Messages))
		}
	}
}

func requireValid(t *testing.T, sent []*ai.Message) {
	t.Helper()
	roles, refs := "", map[string]bool{}
	for i, m := range sent {
		require.True(t, hasSubstance(m.Content))
		if roles += string(m.Role[:1]); m.Content[0].IsToolRequest() {
			ref := m.Content[0].ToolRequest.Ref
			require.Equal(t, ref, sent[i+1].Content[0].ToolResponse.Ref)
			require.True(t, portableRef.MatchString(ref) && !refs[ref])
			refs[ref] = true
		}
	}
	require.Regexp(t, `^u((mt)*mu)*$`, roles)
	require.Equal(t, "q", sent[len(sent)-1].Text())
}
