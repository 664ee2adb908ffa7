package memory_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows/memory"
)

// shown returns what a window shows of a history that ends with the input.
func shown(t *testing.T, history []*ai.Message, limit memory.Limit) (view []*ai.Message) {
	window := memory.Window(func(ctx context.Context, in *input, tc turn) (*result, error) {
		view = tc.Session.Messages()
		return echo(ctx, in, tc)
	}, limit)
	c := define(t, func(ctx context.Context, in *input, tc turn) (*result, error) {
		tc.Session.SetMessages(history)
		return window(ctx, in, tc)
	}, nil).Chat()
	send(t, c, "now")
	require.Equal(t, outline(history)+"|re now", stored(t, c))
	return view
}

func TestNoWindowPartsACallFromItsResult(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	history := []*ai.Message{ai.NewSystemTextMessage("rules")}
	for i := range 12 {
		history = append(history, ai.NewUserTextMessage(fmt.Sprint("q", i)))
		for round := range 1 + random.IntN(2) {
			call, answer := ai.NewModelMessage(), ai.NewMessage(ai.RoleTool, nil)
			for k := range 1 + random.IntN(3) {
				ref := fmt.Sprint(i, round, k)
				call.Content = append(call.Content, ai.NewToolRequestPart(&ai.ToolRequest{Name: "t", Ref: ref}))
				answer.Content = append(answer.Content, ai.NewToolResponsePart(&ai.ToolResponse{Name: "t", Ref: ref}))
			}
			if history = append(history, call); random.IntN(4) == 0 {
				history = append(history, ai.NewUserTextMessage("in between"))
			}
			history = append(history, answer)
		}
		history = append(history, ai.NewModelTextMessage("a"))
	}
	history = append(history, ai.NewUserTextMessage("now"))

	for n := 1; n <= len(history); n++ {
		byMessages := shown(t, history, memory.Messages(n))
		assert.LessOrEqual(t, len(byMessages)-1, n)
		assert.Greater(t, len(byMessages)-1, n-8, "a whole turn more would have fitted")
		for _, view := range [][]*ai.Message{byMessages, shown(t, history, memory.Tokens(25*n, nil))} {
			require.Regexp(t, `^rules\|(q.*\|)?now$`, outline(view))
			open := map[string]bool{}
			for _, m := range view {
				for _, p := range m.Content {
					if p.IsToolRequest() {
						open[p.ToolRequest.Ref] = true
					} else if p.IsToolResponse() {
						require.True(t, open[p.ToolResponse.Ref], outline(view))
						delete(open, p.ToolResponse.Ref)
					}
				}
			}
			require.Empty(t, open)
		}
	}
}

func TestTokenBudget(t *testing.T) {
	history := []*ai.Message{
		ai.NewSystemTextMessage("rules"), ai.NewUserTextMessage("a b c"), ai.NewModelTextMessage("d"),
		ai.NewUserTextMessage("e"), ai.NewModelTextMessage("f g"), ai.NewUserTextMessage("now"),
	}
	words := func(m *ai.Message) int { return len(strings.Fields(m.Text())) }
	for budget, want := range map[int]string{1: "rules|now", 4: "rules|now", 5: "rules|e|f g|now", 8: "rules|e|f g|now", 9: outline(history)} {
		assert.Equal(t, want, outline(shown(t, history, memory.Tokens(budget, words))), budget)
	}
	assert.Panics(t, func() { memory.Tokens(0, nil) })
	assert.Panics(t, func() { memory.Window(echo, memory.Limit{}) })
}
