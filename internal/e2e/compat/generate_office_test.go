package compat_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/declared"
	"github.com/turnloop-go/turnloop/internal/httpserver/browser"
	"github.com/turnloop-go/turnloop/internal/ownermem"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/pgstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

var generateOffice = flag.String("generate-office", "", "write fixtures of the office's sessions to this new `directory`")

func TestGenerateOffice(t *testing.T) {
	if *generateOffice == "" {
		t.Skip("only with -generate-office")
	}
	require.NoDirExists(t, *generateOffice, "fixtures are never overwritten")
	t.Setenv("CI", "true") // A missing server must not pass for success.
	files := map[string][]byte{}
	fill := func(t *testing.T, name string, st store.Catalog) []session {
		keys := work(t, st)
		sessions, ids := describeAll(t, st)
		files[name+"/sessions.json"] = indented(t, sessions)
		files[name+"/ids.json"] = indented(t, map[string]map[string][]string{name: ids})
		files[name+"/keys.json"] = indented(t, keys)
		return sessions
	}

	rdb := testrig.StartRedis(t).Client(t)
	fill(t, "redis", redisstore.New(rdb))
	files["redis/redis.txt"] = dumpRedis(t, rdb)

	pool := testrig.StartPostgres(t).Pool(t)
	fill(t, "postgres", must(pgstore.New(t.Context(), pool, pgstore.WithSchema(frozenSchema))))
	files["postgres/sessions.sql"] = dumpPostgres(t, pool)

	synctest.Test(t, func(t *testing.T) { // A file's times have checksums, so it is written in the year 2000.
		path := filepath.Join(t.TempDir(), "bolt.db")
		inBolt := openBolt(t, path)
		var export bytes.Buffer
		for _, s := range fill(t, "bolt", inBolt) {
			require.NoError(t, admin.New(inBolt).Export(t.Context(), &export, s.ref()))
		}
		files["bolt/export.jsonl"], files["bolt/bolt.db.gz"] = export.Bytes(), zipped(t, must(os.ReadFile(path)))
	})
	writeAll(t, *generateOffice, files)
}

// work writes the office's sessions. It leaves some turns stalled until the test ends, so a copy of
// the store is what a crash would leave. It returns the keys of their calls, and a post's ID, by session.
func work(t *testing.T, st store.Catalog) map[string]string {
	ctx, adm, keys, stalled := t.Context(), admin.New(st), map[string]string{}, make(chan struct{})
	a := &agents{t: t, store: st}
	o := a.office(func(sessionID, key string) {
		keys[sessionID] = key
		stalled <- struct{}{}
		<-ctx.Done()
	}, runtime.WithTakeover(2), runtime.WithLease(time.Hour), runtime.WithPosts(), runtime.WithPostLimits(runtime.PostLimits{RetryDelay: time.Hour}))
	talk := func(sessionID string, texts ...string) *chat.Chat[ledger] {
		c := open(o.Agent, sessionID)
		for _, text := range texts {
			send(t, c, text)
		}
		return c
	}
	post := func(c *chat.Chat[ledger], text string, opts ...chat.PostOption) string {
		id, err := c.Post(ctx, saying(text), opts...)
		require.NoError(t, err)
		return id
	}
	keyOf := func(sessionID string) store.Key {
		return store.Key{Agent: "office", Owner: owner, Tag: snapid.Tag(sessionID)}
	}
	poster, _ := store.As[store.Poster](st)

	answer(t, talk("refused"), &sessionrunner.AgentInput{Message: ai.NewUserMessage(ai.NewTextPart("look "), ai.NewMediaPart("image/png", "data:image/png;base64,AAEC"))})
	talk("refused", "well?")
	talk("outgrown", "long 1", "long 2", "long 3", "long 4")
	talk("wordy", filler("word", 50))
	talk("stepped", "one", "two", "three", "four")
	send(t, talk("patched", "tea"), "milk sugar", chat.WithKey("key-1"))
	talk("ignored", "mute")
	o.useChat(t, http.MethodPost, "", `{"id":"browsed","messages":[`+upload+`]}`)

	c := talk("named")
	send(t, c, "hello", chat.WithMessageID("mine"))
	send(t, c, "scout:around", chat.WithKey("key-1"))
	send(t, c, "", chat.WithRegenerate(""), chat.WithKey("key-2")) // The key makes the new reply's IDs the same in each store.
	require.NoError(t, c.Sessions().Rename(ctx, "named", "Refund ü"))
	require.NoError(t, c.Sessions().SetMetadata(ctx, "named", map[string]any{"folder": "travel"}))

	c = talk("answered", "pay:rent pay:tax")
	_, err := c.SendInput(runtime.ActFor(ctx, owner, "manager"), pending(t, c).Restart(nil))
	require.NoError(t, err)
	c = talk("page")
	inPage := declared.Page{Tools: []declared.Tool{{Name: "locate"}}}.In(ctx)
	reply, err := c.Send(inPage, "locate:me locate:them")
	require.NoError(t, err)
	_, err = c.SendInput(inPage, reply.Interrupts()[0].Respond(browser.Declined("no")))
	require.NoError(t, err)
	talk("delegated", "scout:pay:fare")
	talk("overdue", "book")
	talk("dropped", "book", "book another")

	c = talk("asked", "book")
	answer(t, c, pending(t, c).Respond("Oslo"))
	keys["asked"] = post(c, "paid", chat.WithPostKey("event-1"))
	require.Eventually(t, func() bool { return must(poster.Posts(ctx, keyOf("asked")))[0].Held }, patience, 10*time.Millisecond)
	post(c, "early", chat.WithPostName("reminder"), chat.WithDelay(time.Hour))
	post(c, "turn left", chat.WithSteering(), chat.WithDelay(2*time.Hour))

	c = talk("retried")
	post(c, "try", chat.WithSessionStart())
	require.Eventually(t, func() bool {
		info, err := c.Sessions().Get(ctx, "retried")
		return err == nil && info.Status == chat.SessionFailed
	}, patience, 10*time.Millisecond)

	for _, id := range []string{"redacted", "pruned"} {
		c = talk(id)
		send(t, c, "card 4111", chat.WithKey("key-1"))
		answer(t, c, send(t, c, "pay:4111 pay:tax").Interrupts()[0].Restart(nil))
	}
	_, err = adm.Redact(ctx, admin.Ref{Agent: "office", Owner: owner, ID: "redacted"}, strings.NewReplacer("4111", "XXXX").Replace)
	require.NoError(t, err)
	_, err = adm.Prune(ctx, admin.Ref{Agent: "office", Owner: owner, ID: "pruned"}, 0)
	require.NoError(t, err)

	// The memory has one place, and another from a turn whose instance died just after its commit.
	talk("visitor", "Oslo")
	edit := ownermem.Edit{From: json.RawMessage(`["Oslo"]`), To: json.RawMessage(`["Oslo","Rome"]`)}
	lease := must(st.Acquire(ctx, keyOf("visitor"), store.Bid{Token: "dead", TTL: time.Hour})).Lease
	prepared, err := ownermem.Of(st, "office", owner).Prepare(ctx, keyOf("visitor").Tag, lease.Epoch, map[string]ownermem.Edit{"visited": edit})
	require.NoError(t, err)
	require.NoError(t, st.Commit(ctx, keyOf("visitor"), store.Change{Token: "dead", Release: true, Marks: []store.Mark{prepared.Mark()}}))

	post(talk("durable", "pay:fare"), "scribble:ink scout:around stall: pay:tip", chat.WithSteering())
	for _, c := range []*chat.Chat[ledger]{talk("durable"), talk("repeatable", "pay:slowly")} {
		approval := pending(t, c).Restart(nil)
		approval.Detach = true
		answer(t, c, approval)
		<-stalled
	}
	_, err = talk("swarm").Detach(ctx, "think")
	require.NoError(t, err)
	<-stalled
	c = talk("generated", "hello")
	go func() { _, _ = c.Send(ctx, "scout:around stall:", chat.WithKey("key-1")) }() // It is cut off.
	<-stalled

	expiring := []*chat.Chat[ledger]{talk("lapsed", "book"), talk("unpaid", "pay:now")}
	a.minutes.Add(1)
	for _, c := range expiring {
		require.Eventually(t, func() bool { return len(must(c.Snapshot(ctx)).Messages) == 4 }, patience, 10*time.Millisecond)
	}
	return keys
}
