package memory_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/flows/memory"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

var errBroken = errors.New("broken")

// diary notes each outcome in its state.
func diary(name string) *memory.Provider[[]string] {
	return memory.NewProvider(name, memory.Hooks[[]string]{After: func(_ context.Context, out memory.Outcome, notes *[]string) error {
		*notes = append(*notes, fmt.Sprintf("%s > %s (%s, %t)", out.Message.Text(), outline(out.Reply), out.FinishReason, out.Err != nil))
		return nil
	}})
}

func TestHookOrderAndErrors(t *testing.T) {
	for failing, want := range map[string]string{
		"":        "+a +b +c handler -c -b -a",
		"+b":      "+a +b -a!",
		"handler": "+a +b +c handler -c! -b! -a!",
		"-b":      "+a +b +c handler -c -b -a!",
	} {
		var steps []string
		step := func(name string) error {
			if steps = append(steps, name); name == failing {
				return errBroken
			}
			return nil
		}
		provider := func(name string) *memory.Provider[int] {
			return memory.NewProvider(name, memory.Hooks[int]{
				Before: func(_ context.Context, _ memory.Request, n *int) (flows.Extra, error) {
					*n++
					return flows.Extra{Instructions: name}, step("+" + name)
				},
				After: func(_ context.Context, out memory.Outcome, n *int) error {
					if *n += 10; errors.Is(out.Err, errBroken) {
						return step("-" + name + "!")
					}
					return step("-" + name)
				},
			})
		}
		a := provider("a")
		c := define(t, memory.With(func(ctx context.Context, _ *input, _ turn) (*result, error) {
			assert.Equal(t, "a\n\nb\n\nc", flows.ExtraFrom(ctx).Instructions)
			return nil, step("handler")
		}, a, provider("b"), provider("c")), memstore.New()).Chat()

		_, err := c.Send(t.Context(), "hi")
		assert.Equal(t, want, strings.Join(steps, " "))
		if failing == "" {
			require.NoError(t, err)
			assert.Equal(t, 11, stateOf(t, c, a))
			continue
		}
		require.ErrorIs(t, err, errBroken)
		assert.Zero(t, stateOf(t, c, a))
		assert.Empty(t, stored(t, c))
	}
}

func TestOneNameTwiceIsRefused(t *testing.T) {
	assert.PanicsWithValue(t, `turnloop: two context providers are named "a"`, func() { memory.With(echo, diary("a"), diary("a")) })
	assert.Panics(t, func() { memory.With(echo, (*memory.Provider[int])(nil)) })

	inner := memory.With(echo, diary("a"))
	_, err := define(t, memory.With(memory.Window(inner, memory.Messages(2)), diary("a")), nil).Chat().Send(t.Context(), "hi")
	require.ErrorContains(t, err, `providers are named "a"`)

	c := define(t, memory.With(sessionrunner.Scope("member", nil, inner), diary("a")), nil).Chat()
	send(t, c, "hi")
	require.NoError(t, c.View(t.Context(), func(_ context.Context, sess *sessionrunner.Session) error {
		notes, err := diary("a").Get(sess.Within("member"))
		assert.Len(t, notes, 1)
		return err
	}))
}

func TestHooksSeeAReplyThatIsReturned(t *testing.T) {
	reply := ai.NewModelTextMessage("re")
	for name, of := range map[string]func(turn) *result{
		"history":    func(tc turn) *result { return &result{Messages: append(tc.Session.Messages(), reply)} },
		"reply only": func(turn) *result { return sessionrunner.ResultOf(&ai.ModelResponse{Message: reply}) },
	} {
		p := diary("diary")
		c := define(t, memory.With(func(_ context.Context, _ *input, tc turn) (*result, error) { return of(tc), nil }, p), nil).Chat()
		send(t, c, "a", "a")
		assert.Equal(t, []string{"a > re (stop, false)", "a > re (stop, false)"}, stateOf(t, c, p), name)
		assert.Equal(t, "a|re|a|re", stored(t, c), name)
	}
}

func TestHooksSeeAReplyThatIsNotStored(t *testing.T) {
	p := diary("diary")
	c := define(t, memory.With(func(context.Context, *input, turn) (*result, error) {
		return &result{Reply: ai.NewModelTextMessage("aside")}, nil
	}, p), nil).Chat()
	assert.Equal(t, "aside", send(t, c, "a").Text())
	assert.Equal(t, []string{"a > aside (stop, false)"}, stateOf(t, c, p))
	assert.Equal(t, "a", stored(t, c))
}

func TestStateIsEditedBetweenTurns(t *testing.T) {
	for _, st := range []store.Store{nil, memstore.New()} {
		p := diary("diary")
		agent := define(t, memory.Window(memory.With(echo, p), memory.Messages(1)), st)
		c := agent.Chat()
		first := send(t, c, "a")
		_, err := c.Edit(t.Context(), func(_ context.Context, sess *sessionrunner.Session) error { return p.Set(sess, []string{"edited"}) })
		require.NoError(t, err)
		send(t, c, "b")
		assert.Equal(t, []string{"edited", "b > re b (stop, false)"}, stateOf(t, c, p))
		assert.Empty(t, stateOf(t, agent.Chat(), p))
		if st != nil {
			assert.Equal(t, []string{"a > re a (stop, false)"}, stateOf(t, agent.Chat(chat.WithSnapshotID(first.SnapshotID)), p))
		}
	}
}

func TestEveryStackingGoesThroughAPauseAndARetry(t *testing.T) {
	for _, order := range []string{"pws", "psw", "wps", "wsp", "spw", "swp"} {
		t.Run(order, func(t *testing.T) {
			down, paid := true, 0
			g := withModel(t.Context(), func(req *ai.ModelRequest) (*ai.Message, error) {
				switch last := req.Messages[len(req.Messages)-1]; {
				case last.Text() == "pay":
					return ai.NewModelMessage(ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Input: map[string]any{}})), nil
				case last.Role == ai.RoleTool && down:
					down = false
					return nil, errBroken
				}
				return ai.NewModelTextMessage("ok"), nil
			})
			pay := genkit.DefineTool(g, "pay", "Pays.", func(ctx *ai.ToolContext, _ struct{}) (string, error) {
				if ctx.Resumed == nil {
					return "", ai.NewToolInterruptError(nil)
				}
				paid++
				return "paid", nil
			})
			tools := memory.NewProvider("tools", memory.Hooks[struct{}]{Before: func(context.Context, memory.Request, *struct{}) (flows.Extra, error) {
				return flows.Extra{Tools: []ai.ToolRef{pay}}, nil
			}})
			h, p := flows.Model(g), diary("diary")
			for _, wrapper := range order {
				h = map[rune]handler{
					'p': memory.With(h, p, tools),
					'w': memory.Window(h, memory.Messages(1)),
					's': memory.Summarize(h, count, memory.Messages(2), memory.Messages(1)),
				}[wrapper]
			}
			c := define(t, h, memstore.New()).Chat()
			paused := send(t, c, "hi", "pay")
			require.Len(t, paused.Interrupts(), 1)
			_, err := c.SendInput(t.Context(), paused.Interrupts()[0].Restart(nil))
			require.ErrorIs(t, err, errBroken)
			assert.Equal(t, "ok", send(t, c, "").Text())
			assert.Equal(t, 1, paid)
			assert.Regexp(t, `^(SUMMARY|hi\|ok)\|pay\|CALL\|RESULT\|ok$`, stored(t, c))
			assert.Equal(t, []string{
				"hi > ok (stop, false)", "pay > CALL (interrupted, false)", "pay > RESULT (failed, true)", "pay > ok (stop, false)",
			}, stateOf(t, c, p))

			send(t, c, "pay", "never mind")
			assert.Regexp(t, `pay\|CALL\|RESULT\|never mind\|ok$`, stored(t, c))
			assert.Equal(t, "never mind > ok (stop, false)", stateOf(t, c, p)[5])
		})
	}
}

func TestInjectedContextIsSentOnceAndNeverStored(t *testing.T) {
	document, calls := strings.Repeat("0123456789", 10_000), 0
	g := withModel(t.Context(), func(req *ai.ModelRequest) (*ai.Message, error) {
		calls++
		assert.Equal(t, 1, strings.Count(outline(req.Messages), document))
		return ai.NewModelTextMessage("ok"), nil
	})
	p := memory.NewProvider("library", memory.Hooks[int]{Before: func(_ context.Context, _ memory.Request, n *int) (flows.Extra, error) {
		if *n++; *n%2 == 0 {
			return flows.Extra{Instructions: document}, nil
		}
		return flows.Extra{Messages: []*ai.Message{ai.NewUserTextMessage(document)}}, nil
	}})
	proxy := testrig.StartProxy(t, testrig.AnyRedis(t).Addr)
	c := define(t, memory.With(flows.Model(g), p), redisstore.New(proxy.Client(t))).Chat()
	for range 50 {
		send(t, c, "hi")
	}
	assert.Equal(t, 50, calls)
	assert.Less(t, proxy.TakeTraffic().Sent, 2*len(document), "all that went to the store, scripts included")
	assert.Equal(t, strings.Repeat("|hi|ok", 50)[1:], stored(t, c))
}
