package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"
	"github.com/firebase/genkit/go/genkit"
	genkitx "github.com/firebase/genkit/go/genkit/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store/memstore"
)

func serveGenkit(t *testing.T, opts ...aix.AgentOption[any]) string {
	t.Helper()
	g := genkit.Init(t.Context(), genkit.WithExperimental())
	var prompt aix.InlinePrompt
	for _, opt := range shop(g) {
		prompt = append(prompt, opt.(ai.PromptOption))
	}
	genkitx.DefineAgent(g, "shop", prompt, opts...)
	mux := http.NewServeMux()
	for _, route := range genkitx.AllAgentRoutes(g) {
		mux.Handle(route.Pattern(), route.Handler())
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/agents/shop"
}

func eachAgent(t *testing.T, test func(t *testing.T, url string, stored bool)) {
	t.Helper()
	t.Run("ours, stored", func(t *testing.T) { test(t, serveShop(t, memstore.New()), true) })
	t.Run("ours, held", func(t *testing.T) { test(t, serveShop(t, nil), false) })
	t.Run("Genkit's, held", func(t *testing.T) { test(t, serveGenkit(t), false) })
	t.Run("Genkit's, stored", func(t *testing.T) {
		test(t, serveGenkit(t, aix.WithSessionStore(localstore.NewInMemorySessionStore[any]())), true)
	})
}

func TestPipedChat(t *testing.T) {
	t.Parallel()
	eachAgent(t, func(t *testing.T, url string, stored bool) {
		stdout, stderr, code := on(t, "").piping("one\r\n\npay a b c\ny\nno too much\nr \"later\"\ntwo\x1b").run("chat", url)
		require.Zero(t, code, stderr)
		assert.Equal(t, `re:one after one
tool said "paid a";tool said "The user denied this call, and it was not run. too much";tool said "later";
re:two\x1b after one
`, stdout)
		assert.Contains(t, stderr, `Waiting for approval: pay {"to":"c"}`)
		assert.Equal(t, stored, strings.Contains(stderr, "--session"), stderr)
	})
}

func TestChatAsksWhatWaitsInALoadedSession(t *testing.T) {
	t.Parallel()
	eachAgent(t, func(t *testing.T, url string, stored bool) {
		sh, args := on(t, ""), []string{"chat", url, "--session", "s"}
		if !stored {
			_, stderr, code := sh.run(args...)
			assert.NotZero(t, code)
			assert.Contains(t, stderr, "leave out --session")
			return
		}
		sh.piping("pay bob\n").fails(exitOK, "Left 1 request unanswered", args...)
		sh.piping("yes but only half\n").fails(exitUsage, "one of these answers", args...)
		assert.Equal(t, "tool said \"paid bob\";\n", sh.piping("y\n").ok(args...))
		assert.Equal(t, "re:y after pay bob\n", sh.piping("y\n").ok(args...))
	})
}

func TestPipedChatStopsAtAnError(t *testing.T) {
	t.Parallel()
	url := serveShop(t, memstore.New())
	stdout, stderr, code := on(t, "").piping("fail\nhi\n").run("chat", url)
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stderr, "turn failed")
	assert.Empty(t, stdout)
	on(t, "").piping("\xff\n").fails(exitBadData, "not UTF-8", "chat", url)
	on(t, "").piping("hi\n").fails(exitNotFound, "", "chat", url+"x")
}

func TestChatSendsHeaders(t *testing.T) {
	t.Parallel()
	handler := shopAgent(t, "shop", "", nil).Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer a:b,c", r.Header.Get("Authorization"))
		assert.Equal(t, "1, 2", r.Header.Get("X-Tag"))
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	url, file := server.URL+"/agents/shop", newPath(t)
	require.NoError(t, os.WriteFile(file, []byte("x-tag: 1\r\n\r\nX-Tag:2\r\n"), 0o600))
	sh := on(t, "").piping("hi\n")
	assert.Contains(t, sh.ok("chat", url, "--header", "Authorization: Bearer a:b,c", "-H", "@"+file), "re:hi")
	assert.NotContains(t, sh.fails(exitUsage, "Name: value", "chat", url, "-H", "Authorization Bearer hunter2"), "hunter2")
}
