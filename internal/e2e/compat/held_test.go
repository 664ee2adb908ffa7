package compat_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
)

// heldRecall is what the clerk finds in the held state, but for its length.
const heldRecall = "total 9007199254740995 of [tea milk], slots 9007199254740994 and 2, 3 artifacts, "

type output struct {
	Message *ai.Message
	State   json.RawMessage
}

// act runs a turn as a Genkit client does, with no Chat in between.
func act(t *testing.T, agent api.BidiAction, state json.RawMessage, text string) (out output) {
	input := fmt.Appendf(nil, `{"message":{"role":"user","content":[{"text":%q}]}}`, text)
	result, err := agent.RunBidiJSON(t.Context(), input, nil, &api.BidiJSONOptions{Init: fmt.Appendf(nil, `{"state":%s}`, state)})
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(result.Result, &out))
	return out
}

func heldContents(t *testing.T, agent api.BidiAction, saved []byte) contents {
	snap, err := chat.New[json.RawMessage](agent, chat.WithSaved(saved)).Snapshot(t.Context())
	require.NoError(t, err)
	return contentsOf(snap)
}

func TestHeldState(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir format) {
		var want contents
		dir.decode(t, "held.json", &want)
		clerk := (&agents{t: t}).clerk()

		out := act(t, clerk, dir.file("state.json"), "recall")
		assert.Equal(t, heldRecall+"13 messages", out.Message.Text())
		got := heldContents(t, clerk, fmt.Appendf(nil, `{"version":1,"state":%s}`, out.State))
		require.Len(t, got.Messages, 14)
		got.Messages = got.Messages[:12]
		assert.Equal(t, want, got)
	})
}

func TestSavedState(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir format) {
		var want contents
		dir.decode(t, "held.json", &want)
		clerk, saved := (&agents{t: t}).clerk(), dir.file("saved-state.json")
		assert.Equal(t, want, heldContents(t, clerk, saved))

		c := clerk.Chat(chat.WithSaved(saved))
		assert.Equal(t, "paid: yes", answer(t, c, pending(t, c).Respond("yes")).Text())
		assert.Equal(t, heldRecall+"15 messages", send(t, c, "recall").Text())
	})
}

func TestSavedIDs(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir format) {
		clerk := (&agents{t: t, store: copyBolt(t, dir)}).clerk()
		assert.Contains(t, send(t, clerk.Chat(chat.WithSaved(dir.file("saved-session.json"))), "recall").Text(), "of [tea coffee],")
		assert.Contains(t, send(t, clerk.Chat(chat.WithSaved(dir.file("saved-snapshot.json"))), "recall").Text(), "of [tea],")
	})
}
