package compat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/declared"
	"github.com/turnloop-go/turnloop/internal/httpserver/browser"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

// eachOffice gives a test a fresh copy of each store that has the office's sessions.
func eachOffice(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	const dir = "testdata/office/v1"
	postgres := source{"postgres", "postgres", func(t *testing.T, dir format) store.Catalog {
		return loadPostgres(t, "testdata/postgres/v1", dir.file("sessions.sql"))
	}}
	for _, s := range append([]source{postgres}, sources...) {
		s.run(t, format(filepath.Join(dir, s.ids)), test)
	}
}

func (f *fixture) key(sessionID string) string {
	var keys map[string]string
	f.decode(f.t, "keys.json", &keys)
	return keys[sessionID]
}

func TestRequestsGoOnAsTheyWere(t *testing.T) {
	eachOffice(t, func(t *testing.T, f *fixture) {
		o := f.office(nil)
		for id, seen := range map[string]string{
			"refused":  "[look NOTE, well?, next]",
			"outgrown": "[NOTE, long 3, long 4, next]",
			"stepped":  "[four, next]",
		} {
			assert.Equal(t, seen, send(t, open(o.Agent, id), "next").Text())
			assert.Equal(t, []string{"model"}, o.did(id), "%s was refused again", id)
		}
		assert.Equal(t, "[Oslo Rome Bern]", send(t, open(o.Agent, "visitor"), "Bern").Text())
		assert.Equal(t, "1 messages, 0 summary", send(t, open(o.Agent, "ignored"), "diary").Text(), "the unanswered message is another member's")
		assert.Len(t, list(t, f.admin, admin.Query{}), len(f.sessions), "a memory is not a session")
	})
}

func TestNamesAndReceiptsAreKept(t *testing.T) {
	eachOffice(t, func(t *testing.T, f *fixture) {
		o := f.office(nil)
		c := open(o.Agent, "named")
		page, _, err := c.Sessions().List(t.Context(), chat.SessionQuery{Status: chat.SessionWaiting})
		require.NoError(t, err)
		assert.Subset(t, each(page, func(s chat.SessionInfo) string { return s.ID + ": " + s.Title }), []string{"asked: book", "redacted: card XXXX", "pruned: card 4111"})
		info, err := c.Sessions().Get(t.Context(), "named")
		require.NoError(t, err)
		assert.Equal(t, chat.SessionInfo{ID: "named", Title: "Refund ü", Metadata: map[string]any{"folder": "travel"}, Status: chat.SessionIdle, UpdatedAt: info.UpdatedAt}, info)
		info, err = c.Sessions().Get(t.Context(), "wordy")
		require.NoError(t, err)
		assert.Equal(t, filler("word", 9)+"word9…", info.Title, "more is stored than is shown")

		if !f.imported {
			assert.Equal(t, 30, send(t, c, "scout:around", chat.WithKey("key-1")).Usage().TotalTokens)
			assert.Equal(t, "[card XXXX]", send(t, open(o.Agent, "redacted"), "card 4111", chat.WithKey("key-1")).Text())
			assert.Equal(t, "[card 4111]", send(t, open(o.Agent, "pruned"), "card 4111", chat.WithKey("key-1")).Text())
			assert.Empty(t, o.done)
		}
		if f.hasStreams {
			var states []ledger
			for chunk, err := range open(o.Agent, "patched").SendStream(t.Context(), "milk sugar", chat.WithKey("key-1")) {
				require.NoError(t, err)
				if chunk.State != nil {
					states = append(states, *chunk.State)
				}
			}
			terms := filler("clause", 230)
			assert.Equal(t, []ledger{{0, terms, []string{"tea", "milk"}}, {0, terms, []string{"tea", "milk", "sugar"}}}, states)
		}

		messages, err := c.Messages(t.Context(), chat.MessageQuery{})
		require.NoError(t, err)
		assert.Equal(t, []string{"mine", "m-2cfc2ac4d74dd8b7aa32", "m-20a5eb5542b27eb303d3", "m-b9231b33f637ee4cfe30"}, each(messages.Messages[:4], chat.MessageID))
		assert.Equal(t, "[goodbye]", send(t, c, "goodbye", chat.WithEdit("mine")).Text())
	})
}

func TestUseChatSendIsLoadedAndWatched(t *testing.T) {
	eachOffice(t, func(t *testing.T, f *fixture) {
		o := f.office(nil)
		var messages []json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(o.useChat(t, http.MethodGet, "/browsed/messages", "")), &messages))
		require.Len(t, messages, 2)
		assert.JSONEq(t, upload, string(messages[0]))

		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		var streamed []string
		for event, err := range open(o.Agent, "browsed").Watch(ctx, "") {
			require.NoError(t, err)
			if event.Live {
				break
			}
			if chunk := event.Chunk; chunk != nil && chunk.Response == nil && chunk.State != nil {
				streamed = chunk.State.Entries
			}
		}
		if f.hasStreams { // Only the turn's w/ID mark leads a watch to its chunks.
			assert.Equal(t, []string{"tea"}, streamed)
		}
	})
}

func TestUnansweredRequestsStayClosed(t *testing.T) {
	eachOffice(t, func(t *testing.T, f *fixture) {
		o := f.office(nil)
		for id, how := range map[string]any{"dropped": chat.Cancelled, "lapsed": chat.Expired, "unpaid": chat.Expired} {
			decisions := head(t, open(o.Agent, id)).Decisions()
			require.Len(t, decisions, 1, id)
			assert.Equal(t, how, decisions[0].How)
		}
		assert.Equal(t, true, head(t, open(o.Agent, "unpaid")).Messages[2].Content[0].Metadata["turnloop.expired"])
		c := open(o.Agent, "lapsed")
		assert.Equal(t, "too late, so May", answer(t, c, pending(t, c).Respond("May")).Text())
	})
}

func TestPausedTurnsGoOn(t *testing.T) {
	eachOffice(t, func(t *testing.T, f *fixture) {
		o := f.office(nil)
		c := open(o.Agent, "answered")
		decision := &chat.Decision{Name: "pay", Ref: "r1", How: chat.Approved, By: "manager", At: firstDay}
		assert.Equal(t, []*chat.Decision{decision}, head(t, c).Decisions())
		_, err := o.Chat(chat.WithSnapshotID(f.ids["answered"][0])).SendInput(t.Context(), (&chat.Interrupt{Name: "pay", Ref: "r1"}).Respond("again"))
		assert.ErrorIs(t, err, chat.ErrAnswered)
		if !f.imported { // An export has decisions only in its messages.
			assert.Equal(t, decision, chat.DecisionOf(err))
		}
		_, err = c.Send(t.Context(), "never mind")
		assert.ErrorIs(t, err, chat.ErrWaiting)

		for id, want := range map[string]struct {
			text string
			did  []string
		}{
			"answered":  {"[pay:rent pay:tax, paid rent, paid tax]", []string{"pay", "model"}},
			"redacted":  {"[card XXXX, pay:XXXX pay:tax, paid XXXX, paid tax]", []string{"pay", "model"}},
			"pruned":    {"[card 4111, pay:4111 pay:tax, paid 4111, paid tax]", []string{"pay", "model"}},
			"delegated": {"[scout:pay:fare, [pay:fare, paid fare]]", []string{"pay", "model", "model"}},
		} {
			c = open(o.Agent, id)
			assert.Equal(t, want.text, answer(t, c, pending(t, c).Restart(nil)).Text())
			assert.Equal(t, want.did, o.did(id), id)
		}

		messages := head(t, open(o.Agent, "page")).Messages
		assert.True(t, browser.IsDeclined(messages[2].Content[0].ToolResponse.Output))
		assert.True(t, declared.IsCall(messages[3].Content[0]))

		c = open(o.Agent, "overdue")
		_, err = c.SendInput(t.Context(), pending(t, c).Respond("Oslo"))
		assert.ErrorContains(t, err, "deadline")
	})
}

func TestPostsRun(t *testing.T) {
	eachOffice(t, func(t *testing.T, f *fixture) {
		o := f.office(nil, runtime.WithPosts())
		c := open(o.Agent, "asked")
		if !f.imported {
			id, err := c.Post(t.Context(), saying("paid"), chat.WithPostKey("event-1"))
			require.NoError(t, err)
			assert.Equal(t, f.key("asked"), id)
		}
		assert.Equal(t, []string{"paid  false", "early reminder false", "turn left  true"}, waiting(t, c))
		_, err := c.Post(t.Context(), saying("late"), chat.WithPostName("reminder"))
		require.NoError(t, err)
		assert.Equal(t, "book 9007199254740993: Oslo, May", answer(t, c, pending(t, c).Respond("May")).Text())

		for id, want := range map[string][]string{
			"asked":   {"paid", "program posted paid", "turn left", "program posted turn left", "late", "program posted late"},
			"overdue": {"too late for 9007199254740993"},
			"retried": {"try", "at last"},
		} {
			var texts []string
			require.EventuallyWithT(t, func(wait *assert.CollectT) {
				snap, err := open(o.Agent, id).Snapshot(t.Context())
				require.NoError(wait, err)
				texts = each(snap.Messages, (*ai.Message).Text)
				assert.Contains(wait, texts, want[len(want)-1])
			}, patience, 20*time.Millisecond)
			assert.Equal(t, want, texts[len(texts)-len(want):])
			assert.Empty(t, o.did(id), "the step of %s ran again", id)
		}
		assert.Len(t, head(t, open(o.Agent, "retried")).Messages, 2)
		assert.Equal(t, chat.Expired, head(t, open(o.Agent, "overdue")).Decisions()[0].How)
	})
}

func TestTurnsThatWereCutOffRepeatNothing(t *testing.T) {
	eachOffice(t, func(t *testing.T, f *fixture) {
		if f.imported {
			return
		}
		o := f.office(nil, runtime.WithTakeover(2), runtime.WithPosts())
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		finished := func(id string, calls ...string) *chat.Snapshot[ledger] {
			run, err := open(o.Agent, id).Task(f.ids[id][len(f.ids[id])-1]).Wait(ctx)
			require.NoError(t, err)
			require.Equal(t, chat.StatusCompleted, run.Status, run.Err)
			assert.Equal(t, append([]string{"stall " + f.key(id)}, calls...), o.did(id))
			return run
		}
		assert.Equal(t, "a hunch of 9007199254740993 at 12:00:00", finished("swarm").Messages[1].Text())
		assert.Equal(t, "[pay:slowly, woke]", finished("repeatable", "model").Messages[3].Text())

		run, c := finished("durable", "model"), open(o.Agent, "durable")
		var outputs []any
		for _, m := range run.Messages {
			if m.Role == ai.RoleTool {
				outputs = append(outputs, m.Content[0].ToolResponse.Output)
			}
		}
		assert.Equal(t, []any{"paid fare", "scribbled", "[around]", "woke"}, outputs)
		assert.Equal(t, []string{"pay:fare", "an aside", "scribble:ink scout:around stall: pay:tip"},
			slices.DeleteFunc(each(run.Messages, (*ai.Message).Text), func(text string) bool { return text == "" }))
		assert.Equal(t, ledger{Total: big, Entries: []string{"ink"}}, run.State)
		require.Len(t, run.Artifacts, 1)
		note := run.Artifacts[0]
		assert.Equal(t, []any{"note.md", "ink", big}, []any{note.Name, note.Parts[0].Text, note.Metadata["serial"]})
		assert.Equal(t, []string{"remember ink  false"}, waiting(t, c))
		require.NoError(t, c.View(ctx, func(_ context.Context, sess *sessionrunner.Session) error {
			n, err := counter.Get(sess)
			assert.Equal(t, big, n)
			return err
		}))

		reply := send(t, open(o.Agent, "generated"), "scout:around stall:", chat.WithKey("key-1"))
		assert.Equal(t, "[scout:around stall:, [around], woke]", reply.Text())
		assert.Equal(t, []string{"stall " + f.key("generated"), "model"}, o.did("generated"))
		assert.Equal(t, 40, reply.Usage().TotalTokens)
	})
}

func waiting(t *testing.T, c *chat.Chat[ledger]) []string {
	posts, err := c.Posts(t.Context())
	require.NoError(t, err)
	return each(posts, func(p sessionrunner.Post) string { return fmt.Sprint(p.Message.Text(), " ", p.Name, " ", p.Steer) })
}
