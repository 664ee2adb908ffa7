package memory

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/firebase/genkit/go/ai"
)

// Limit is a length of history. Make one with [Messages] or [Tokens].
type Limit struct {
	most int
	cost func(*ai.Message) int
}

// Messages is a limit of n messages, besides system messages and the summary.
// It panics unless n is positive.
func Messages(n int) Limit {
	return newLimit(n, func(m *ai.Message) int {
		if isPreamble(m) {
			return 0
		}
		return 1
	})
}

// Tokens is a limit of n tokens, as count gives them for each message. If count
// is nil they are estimated: one for four bytes, four more for a message, and a
// thousand for a media part. It panics unless n is positive.
func Tokens(n int, count func(*ai.Message) int) Limit {
	if count == nil {
		count = estimateTokens
	}
	return newLimit(n, count)
}

func newLimit(n int, cost func(*ai.Message) int) Limit {
	if n <= 0 {
		panic(fmt.Sprintf("turnloop: a limit on the history must be positive, not %d", n))
	}
	return Limit{n, cost}
}

func estimateTokens(m *ai.Message) int { return 4 + (weigh(m.Content)+3)/4 }

// weigh returns the parts' size in bytes of text.
func weigh(parts []*ai.Part) (size int) {
	for _, p := range parts {
		switch {
		case p.IsMedia():
			size += 4000
		case p.IsText() || p.IsReasoning():
			size += len(p.Text)
		case p.IsToolResponse() && p.ToolResponse != nil:
			size += len(p.ToolResponse.Name) + len(quote(p.ToolResponse.Output)) + weigh(p.ToolResponse.Content)
		default:
			size += len(quote(p))
		}
	}
	return size
}

// cut says what to leave out, history[from:to], for the rest to fit. The rest goes
// on from a user's message, and holds the current turn even if that is too long.
// fresh says that the turn began with a message, not with a resume or a retry.
func (l Limit) cut(history []*ai.Message, fresh bool) (from, to int) {
	room := l.most
	for ; from < len(history) && isPreamble(history[from]); from++ {
		room -= l.cost(history[from])
	}
	needed := len(history) // The cut may not pass this.
	if i := lastIndex(history, isModel); i >= 0 && isPaused(history[i:]) {
		needed = i
	}
	to = from
	inRound := false // A tool's result lies ahead, and its call behind.
	for i := len(history) - 1; i >= from; i-- {
		m := history[i]
		if room -= l.cost(m); room < 0 && to > from {
			return from, to
		}
		switch {
		case isModel(m):
			inRound = false
		case slices.ContainsFunc(m.Content, (*ai.Part).IsToolResponse):
			inRound = true
		case !isUser(m) || inRound || i > needed:
		case !fresh && to == from && i > from && history[i-1].Role == ai.RoleTool:
			// Middleware may have delivered a tool's output as the user's message.
		default:
			to = i
		}
	}
	return from, from
}

// isPaused reports whether the first message has a tool request with no response.
func isPaused(tail []*ai.Message) bool {
	open := 0
	for _, m := range tail {
		for _, p := range m.Content {
			if p.IsToolRequest() {
				open++
			} else if p.IsToolResponse() {
				open--
			}
		}
	}
	return open > 0
}

func isUser(m *ai.Message) bool     { return m.Role == ai.RoleUser }
func isModel(m *ai.Message) bool    { return m.Role == ai.RoleModel }
func isPreamble(m *ai.Message) bool { return m.Role == ai.RoleSystem || IsSummary(m) }

func lastIndex(messages []*ai.Message, match func(*ai.Message) bool) int {
	for i, m := range slices.Backward(messages) {
		if match(m) {
			return i
		}
	}
	return -1
}

// quote returns one line of JSON, which no text inside it can break out of.
// Everything given to it has been through the session, so JSON can hold it.
func quote(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}
