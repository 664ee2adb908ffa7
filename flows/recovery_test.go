package flows_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/internal/testrig/providers"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// answeredAtOnce sends a message that must take one request and report no problem.
func (r *rig) answeredAtOnce(c *chat.Chat[any], s *providers.Server) {
	r.Helper()
	before := len(s.Requests())
	w := r.watch(c, say("And now?"))
	require.NoError(r, w.err)
	assert.Equal(r, "Hello.", w.text)
	assert.Empty(r, w.problems)
	assert.Len(r, s.Requests(), before+1)
}

func TestAnOversizedToolResultIsLeftOut(t *testing.T) {
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		r, model := strict(t, s)
		s.SetContext(20_000)
		log := ai.WithTools(r.tool("log", func(*ai.ToolContext) (string, error) { return strings.Repeat("a line ", 5000), nil }), r.look)
		for _, h := range []sessionrunner.TurnHandler{flows.Model(r.g, model, log), r.ownCall(model, log)} {
			c := r.chat(h)
			r.send(c, "I am Ada.")
			s.Script(providers.Reply{Thinking: "hm", Calls: []providers.ToolCall{{Name: "log", Args: "{}"}, {Name: "look", Args: "{}"}}})
			w := r.watch(c, say("Read the log."))
			require.NoError(t, w.err)
			assert.Equal(t, "Hello.", w.text)
			assert.Len(t, w.problems, 1)
			r.answeredAtOnce(c, s)
			for _, text := range []string{"I am Ada.", "seen", "35002 bytes is left out"} {
				assert.True(t, s.Last().Contains(text), text)
			}
			assert.Contains(t, r.stored(c)[4], "a line a line", "what is stored stays")
		}
	})
}

func TestASessionThatOutgrowsTheContextGoesOn(t *testing.T) {
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		r, model := strict(t, s)
		s.SetContext(12_000)
		c := r.chat(flows.Model(r.g, model, ai.WithSystem("Be brief.")))
		cuts := 0
		for i := range 18 {
			w := r.watch(c, say(fmt.Sprintf("Message %d. %s", i, strings.Repeat("word ", 200))))
			require.NoError(t, w.err)
			cuts += len(w.problems)
			assert.True(t, s.Last().Contains(fmt.Sprintf("Message %d.", max(i-3, 0))), "the latest turns stay")
		}
		assert.Equal(t, 2, cuts)
		assert.Equal(t, "Be brief.", s.Last().System)
		assert.True(t, s.Last().Contains("Earlier messages are left out"))

		_, err := c.Send(t.Context(), strings.Repeat("word ", 5000))
		require.ErrorIs(t, err, flows.ErrProviderRefused)
		r.answeredAtOnce(c, s)
		assert.True(t, s.Last().Contains("Message 16."), "a message that is itself too long costs nothing")
		assert.Len(t, r.stored(c), 38)
	})
}

func TestContentThatAProviderObjectsTo(t *testing.T) {
	objections := map[string]providers.Reply{
		"400": {Status: 400, Error: "no"}, "403": {Status: 403, Error: "no"}, "413": {Status: 413, Error: "no"},
		"422": {Status: 422, Error: "no"}, "429": {Status: 429, Error: "Request too large for this model"}, "500": {Status: 500, Error: "no"},
		"internal error": {Status: 500, Error: "An internal error has occurred. Please retry."},
		"refusal":        {End: providers.Refused}, "late refusal": {Text: "Well", End: providers.Refused}, "silence": {}, "overflow": {End: providers.Overflowed},
	}
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		r, model := strict(t, s)
		fetch := r.tool("fetch", func(*ai.ToolContext) (string, error) { return "poison", nil })
		h := r.model(model, ai.WithTools(fetch))
		for name, objection := range objections {
			if s.Kind == providers.Ollama && name == "late refusal" { // It has no filter.
				continue
			}
			s.Respond(func(request *providers.Request) providers.Reply {
				switch {
				case request.Contains("poison"):
					return objection
				case request.Last().Text() == "Fetch it.":
					return providers.Call("fetch", "{}")
				}
				return providers.Say("Hello.")
			})
			for _, message := range []string{"Fetch it.", "poison"} {
				t.Run(name+"/"+message, func(t *testing.T) {
					r.T = t
					c := r.chat(h)
					r.send(c, "I am Ada.")
					r.watch(c, say(message)) // This one may fail.
					w := r.watch(c, say("Never mind."))
					require.NoError(t, w.err)
					assert.Equal(t, "Hello.", w.text)
					r.answeredAtOnce(c, s)
					assert.True(t, s.Last().Contains("I am Ada.") && s.Last().Contains("Never mind."))
				})
			}
		}
	})
}

func TestAReplyThatItsProviderDoesNotTakeBack(t *testing.T) {
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		if s.Kind == providers.Anthropic { // Its refusal leaves no doubt.
			return
		}
		r, model := strict(t, s)
		for _, objection := range []providers.Reply{{End: providers.Refused}, {}, {Status: 500, Error: "Internal error encountered."}} {
			s.Respond(func(request *providers.Request) providers.Reply {
				if request.Contains("poison") {
					return objection
				}
				return providers.Say("Hello.")
			})
			c := r.chat(r.model(model))
			s.Script(providers.Say("poison"))
			r.send(c, "I am Ada.")
			for _, message := range []string{"One.", "Two."} {
				before := len(s.Requests())
				w := r.watch(c, say(message))
				require.NoError(t, w.err)
				assert.Equal(t, "Hello.", w.text)
				assert.Len(t, w.problems, 1)
				if s.Kind != providers.Ollama { // It is asked twice for each failure.
					assert.Len(t, s.Requests(), before+3)
				}
			}
			r.answeredAtOnce(c, s)
			assert.True(t, s.Last().Contains("I am Ada.") && s.Last().Contains("One."), "only the reply is left out")
		}
	})
}

func TestAVagueOutageForgetsNothingWheneverItEnds(t *testing.T) {
	s := providers.Start(t, providers.Gemini)
	r, model := strict(t, s)
	vague := providers.Reply{Status: 500, Error: "Internal error encountered."}
	scripts := [][]providers.Reply{{vague, providers.Say("Who?"), vague}} // It comes and goes.
	for calls := 1; calls < 9; calls++ {
		scripts = append(scripts, slices.Repeat([]providers.Reply{vague}, calls))
	}
	for _, script := range scripts {
		c := r.chat(r.model(model))
		r.send(c, "I am Ada.")
		s.Script(script...)
		tries := 1
		for r.watch(c, say("Try.")).err != nil {
			tries++
			require.Less(t, tries, 9)
		}
		r.answeredAtOnce(c, s)
		assert.True(t, s.Last().Contains("I am Ada."))
		assert.False(t, s.Last().Contains("left out"))
	}
}

func TestPartsThatAPluginCannotSendBack(t *testing.T) {
	parts := map[string]*ai.Part{
		"custom":   ai.NewCustomPart(map[string]any{"executableCode": map[string]any{"code": "1+1"}}),
		"data":     ai.NewDataPart(map[string]any{"a": 1}),
		"archive":  ai.NewMediaPart("application/zip", "data:application/zip;base64,AAAA"),
		"bad URI":  ai.NewMediaPart("image/png", "data:nonsense"),
		"resource": ai.NewResourcePart("file://gone"),
		"unsigned": ai.NewReasoningPart("hm", nil),
		"blank":    ai.NewTextPart(" \n"),
		"orphan":   ai.NewToolResponsePart(&ai.ToolResponse{Name: "look", Ref: "1", Output: "x"}),
		"odd call": ai.NewToolRequestPart(&ai.ToolRequest{Name: "a b", Ref: "functions.a:0", Input: []any{1}}),
	}
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		r, model := strict(t, s)
		for name, part := range parts {
			t.Run(name, func(t *testing.T) {
				r.T = t
				c := r.chat(r.model(model))
				r.seed(c, ai.NewModelTextMessage("Welcome."), ai.NewUserMessage(ai.NewTextPart("I am Ada."), part), ai.NewModelMessage(part), ai.NewModelTextMessage("Hi."))
				assert.Equal(t, "Hello.", r.send(c, "Go on.").Text())
				assert.True(t, s.Last().Contains("I am Ada."))
			})
		}
	})
}

func TestOutagesForgetNothing(t *testing.T) {
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		r, model := strict(t, s)
		for _, code := range []int{401, 429, 500, 502, 503, 529} {
			c := r.chat(r.model(model))
			r.send(c, "I am Ada.")
			before := len(s.Requests())
			s.Respond(func(*providers.Request) providers.Reply { return providers.Outage(code) })
			for i := range 5 {
				_, err := c.Send(t.Context(), fmt.Sprint("Try ", i))
				require.Error(t, err)
				require.NotErrorIs(t, err, flows.ErrProviderRefused)
			}
			s.Respond(func(*providers.Request) providers.Reply { return providers.Say("Hello.") })
			r.answeredAtOnce(c, s)
			for _, request := range s.Requests()[before:] {
				assert.True(t, request.Contains("I am Ada.") && request.Contains("Try 0"), code)
			}
		}
		assert.Empty(t, s.Rejections())
	})
}

func TestContentThatDrawsAnOutage(t *testing.T) {
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		r, model := strict(t, s)
		fetch := ai.WithTools(r.tool("fetch", func(*ai.ToolContext) (string, error) { return "poison", nil }))
		for _, tc := range []struct {
			message   string
			reply     providers.Reply
			objection providers.Reply
			handler   sessionrunner.TurnHandler
			failures  int // Of the harmless messages that follow.
		}{
			{"poison", providers.Say("Hello."), providers.Outage(503), r.model(model), 4},
			{"Fetch it.", providers.Call("fetch", "{}"), providers.Outage(500), r.ownCall(model, fetch), 4},
			{"Say it.", providers.Say("poison"), providers.Reply{Text: "It is", End: providers.Dropped}, r.model(model), 5},
			{strings.Repeat("poison ", 3000), providers.Say("Hello."), providers.Outage(503), r.model(model), 2},
		} {
			s.Respond(func(request *providers.Request) providers.Reply {
				switch {
				case request.Contains("poison"):
					return tc.objection
				case request.Last().Text() == tc.message:
					return tc.reply
				}
				return providers.Say("Hello.")
			})
			c := r.chat(tc.handler)
			r.send(c, "I am Ada.")
			r.watch(c, say(tc.message))
			for range tc.failures {
				require.Error(t, r.watch(c, say("Hello?")).err)
			}
			for _, message := range []string{"One.", "Two."} {
				w := r.watch(c, say(message))
				require.NoError(t, w.err)
				assert.Equal(t, "Hello.", w.text)
				assert.True(t, message == "Two." || len(w.problems) == 1)
			}
			r.answeredAtOnce(c, s)
			assert.True(t, s.Last().Contains("I am Ada.") && s.Last().Contains("One."))
		}
	})
}

func TestALongOutageLeavesNothingOutWheneverItEnds(t *testing.T) {
	s := providers.Start(t, providers.OpenAI)
	r, model := strict(t, s)
	for _, first := range []string{"Try.", strings.Repeat("Try. ", 4000)} {
		for calls := 3; calls < 11; calls++ {
			c := r.chat(r.model(model))
			r.send(c, "I am Ada.")
			before := len(s.Requests())
			s.Script(slices.Repeat([]providers.Reply{providers.Outage(503)}, calls)...)
			w := r.watch(c, say(first))
			for tries := 0; w.err != nil; tries++ {
				require.Less(t, tries, calls)
				w = r.watch(c, say("Try again."))
			}
			assert.Equal(t, "Hello.", w.text)
			assert.Empty(t, w.problems)
			r.answeredAtOnce(c, s)
			for _, request := range s.Requests()[before:] {
				whole, probe := request.Contains("I am Ada.") && request.Contains(first), !request.Contains("Ada") && !request.Contains("Try")
				assert.True(t, whole || probe)
			}
		}
	}
}

func TestAnOutageThatEndsUnevenlyForgetsNothing(t *testing.T) {
	s := providers.Start(t, providers.OpenAI)
	r, model := strict(t, s)
	for pattern := 1; pattern < 1<<5; pattern += 4 { // Each bit fails one call of the turn that probes. The probe gets through.
		c := r.chat(r.model(model))
		r.send(c, "I am Ada.")
		s.Respond(func(*providers.Request) providers.Reply { return providers.Outage(503) })
		for range 5 {
			require.Error(t, r.watch(c, say("Try.")).err)
		}
		var calls atomic.Int32
		s.Respond(func(*providers.Request) providers.Reply {
			if pattern>>(calls.Add(1)-1)&1 == 1 {
				return providers.Outage(503)
			}
			return providers.Say("Hello.")
		})
		r.watch(c, say("Now?"))
		s.Respond(func(*providers.Request) providers.Reply { return providers.Say("Hello.") })
		r.answeredAtOnce(c, s)
		assert.False(t, s.Last().Contains("left out"), "%05b", pattern)
	}
}

func TestADocumentComesBackWhenALimitOnTokensLifts(t *testing.T) {
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		r, model := strict(t, s)
		c := r.chat(r.model(model))
		r.send(c, "I am Ada.")
		s.Respond(func(request *providers.Request) providers.Reply {
			if request.Contains("clause") {
				return providers.Outage(429)
			}
			return providers.Say("Hello.")
		})
		for _, message := range []string{strings.Repeat("clause ", 3000), "Sum it up.", "Hello?"} {
			require.Error(t, r.watch(c, say(message)).err)
		}
		for range 3 {
			w := r.watch(c, say("Anyone?"))
			assert.Equal(t, "Hello.", w.text)
			assert.Len(t, w.problems, 1)
			assert.True(t, s.Last().Contains("I am Ada.") && s.Last().Contains("Sum it up."))
		}
		s.Respond(func(*providers.Request) providers.Reply { return providers.Say("Hello.") })
		r.answeredAtOnce(c, s)
		assert.True(t, s.Last().Contains("clause"))
		assert.False(t, s.Last().Contains("left out"))
	})
}

func TestALimitOnTokensForgetsNothing(t *testing.T) {
	s := providers.Start(t, providers.OpenAI)
	r, model := strict(t, s)
	c := r.chat(r.model(model))
	r.send(c, "I am Ada.")
	s.Respond(func(request *providers.Request) providers.Reply {
		if request.Contains("I am Ada.") { // Anything smaller gets through.
			return providers.Outage(429)
		}
		return providers.Say("Who?")
	})
	for range 8 {
		require.Error(t, r.watch(c, say("Try.")).err)
	}
	assert.Len(t, s.Requests(), 9)
}

func TestAnOutageThatEndsDuringARemedyForgetsNothing(t *testing.T) {
	s := providers.Start(t, providers.OpenAI)
	r, model := strict(t, s)
	c := r.chat(r.model(model))
	vague := providers.Reply{Status: 500, Error: "no"}
	s.Script(vague, vague, providers.Say("Who?"), providers.Say("Hello, Ada."))
	_, err := c.Send(t.Context(), "I am Ada.")
	require.Error(t, err)
	w := r.watch(c, say("Hello?"))
	assert.Equal(t, "Hello, Ada.", w.text)
	assert.Empty(t, w.problems)
	r.answeredAtOnce(c, s)
	assert.True(t, s.Last().Contains("I am Ada."))
}

func TestRolesAlternateWhateverHappened(t *testing.T) {
	providers.Each(t, func(t *testing.T, s *providers.Server) {
		r, model := strict(t, s)
		c := r.chat(r.model(model))
		blank, thought := providers.Say(" \n"), providers.Reply{Thinking: "hm"} // The smaller requests get them too.
		s.Script(providers.Call("pay", "{}"), providers.Say("Fine."), providers.Say("More."), blank, blank, thought, thought)
		r.pause(c, "Pay.")
		r.send(c, "No, don't.")
		assert.Equal(t, "More.", r.input(c, &sessionrunner.AgentInput{}).Text())
		r.send(c, "Say nothing.")
		r.input(c, &sessionrunner.AgentInput{})
		r.answeredAtOnce(c, s)
		assert.Empty(t, s.Rejections())
		assert.Contains(t, r.stored(c), "model: hm", "it is stored")
		assert.False(t, s.Last().Contains("hm"), "and left out")
	})
}

func TestSignedThinkingSurvivesAChangedPrompt(t *testing.T) {
	s := providers.Start(t, providers.Anthropic)
	r, model := strict(t, s)
	h := r.model(model, ai.WithDocs(ai.DocumentFromText("a fact", nil)))
	c := r.chat(func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		return h(flows.WithExtra(ctx, flows.Extra{Instructions: fmt.Sprint("Turn ", turn.TurnIndex)}), in, turn)
	})
	think := func(reply providers.Reply) providers.Reply { reply.Thinking = "hm"; return reply }
	s.Script(think(providers.Call("look", "{}")), think(providers.Say("Seen.")), think(providers.Call("pay", "{}")), think(providers.Call("look", "{}")))
	r.send(c, "Look.")
	assert.True(t, s.Last().Contains("hm"), "a running loop keeps its thinking")
	open := r.pause(c, "Pay.")
	assert.Empty(t, s.Rejections())

	w := r.watch(c, open[0].Restart(nil))
	assert.Equal(t, "Hello.", w.text)
	assert.Empty(t, w.problems)
	assert.Len(t, s.Rejections(), 1)
	assert.True(t, s.Last().Contains("paid"))
	r.answeredAtOnce(c, s)
}

func TestAFallbackInTheMiddleOfAToolLoop(t *testing.T) {
	for _, from := range providers.Kinds {
		for _, to := range providers.Kinds {
			if from == to || from == providers.Ollama { // Its errors have no status, which Fallback needs.
				continue
			}
			t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
				first, second := providers.Start(t, from), providers.Start(t, to)
				r, model := strict(t, first, second)
				c := r.chat(r.model(model, ai.WithUse(middleware.Fallback{Models: []ai.ModelRef{ai.NewModelRef(second.Model(), nil)}})))
				first.Script(providers.Reply{Thinking: "hm", Calls: providers.Call("look", "{}").Calls})
				first.Respond(func(*providers.Request) providers.Reply { return providers.Outage(429) })
				w := r.watch(c, say("Look."))
				require.NoError(t, w.err)
				assert.Equal(t, "Hello.", w.text)
				assert.Empty(t, w.problems)
				assert.True(t, second.Last().Contains("seen"))
			})
		}
	}
}

func TestAModelWithMoreRoomSeesAllAgain(t *testing.T) {
	small, large := providers.Start(t, providers.OpenAI), providers.Start(t, providers.Gemini)
	r, model := strict(t, small, large)
	small.SetContext(5000)
	st := memstore.New()
	c := r.agent(flows.Model(r.g, model), st).Chat(chat.WithSessionID("s"))
	for i := range 6 {
		r.send(c, fmt.Sprintf("Message %d. %s", i, strings.Repeat("word ", 200)))
	}
	require.False(t, small.Last().Contains("Message 0."))
	r.send(r.agent(flows.Model(r.g, ai.WithModelName(large.Model())), st).Chat(chat.WithSessionID("s")), "Hi")
	assert.True(t, large.Last().Contains("Message 0."))
}

func TestTheQuestionStaysBeforeAPromptsOwnMessage(t *testing.T) {
	s := providers.Start(t, providers.OpenAI)
	r, model := strict(t, s)
	s.Respond(func(request *providers.Request) providers.Reply {
		if request.Contains("poison") {
			return providers.Reply{Status: 400, Error: "no"}
		}
		return providers.Say("Hello.")
	})
	for _, h := range []sessionrunner.TurnHandler{
		r.model(model, ai.WithPrompt("Answer that.")),
		flows.Prompt(r.g, genkit.DefinePrompt(r.g, "p", model, ai.WithPrompt("Answer that.")), nil),
	} {
		c := r.chat(h)
		r.send(c, "Hi")
		_, err := c.Send(t.Context(), "poison")
		require.ErrorIs(t, err, flows.ErrProviderRefused)
	}
}

func TestMiddlewareThatRefusesACallCausesNoRemedy(t *testing.T) {
	r := newRig(t)
	calls := 0
	c := r.chat(flows.Use(r.model(), onModel(func(ctx context.Context, p *ai.ModelParams, next ai.ModelNext) (*ai.ModelResponse, error) {
		if calls++; calls > 1 {
			return nil, errors.New("the prompt is too long for your plan")
		}
		return next(ctx, p)
	})))
	r.send(c, "Hi")
	_, err := c.Send(t.Context(), "More")
	require.ErrorContains(t, err, "your plan")
	assert.Equal(t, 2, calls)
}

func onModel(hook func(context.Context, *ai.ModelParams, ai.ModelNext) (*ai.ModelResponse, error)) ai.Middleware {
	return ai.MiddlewareFunc(func(context.Context) (*ai.Hooks, error) { return &ai.Hooks{WrapModel: hook}, nil })
}
