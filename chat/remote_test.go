package chat_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"
	"github.com/firebase/genkit/go/core/status"
	"github.com/firebase/genkit/go/genkit"
	genkitx "github.com/firebase/genkit/go/genkit/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// serve returns the URL of the agent named "agent".
func serve(t *testing.T, h http.Handler) string {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL + "/agents/agent"
}

func genkitRoutes(g *genkit.Genkit) http.Handler {
	mux := http.NewServeMux()
	for _, route := range genkitx.AllAgentRoutes(g) {
		mux.Handle(route.Pattern(), route.Handler())
	}
	return mux
}

// eachServer runs a test on an echoing agent behind each server, stored and held.
func eachServer(t *testing.T, test func(t *testing.T, url string, stored bool)) {
	t.Helper()
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		t.Run("ours", func(t *testing.T) { test(t, serve(t, sample.Define(st, sample.Echo).Handler()), st != nil) })
		t.Run("ours under Genkit", func(t *testing.T) {
			g := genkit.Init(t.Context())
			sample.Define(st, sample.Echo, runtime.WithGenkit(g))
			test(t, serve(t, genkitRoutes(g)), st != nil)
		})
		t.Run("Genkit's", func(t *testing.T) {
			var opts []aix.AgentOption[notes]
			if st != nil {
				opts = append(opts, aix.WithSessionStore(localstore.NewInMemorySessionStore[notes]()))
			}
			g := genkit.Init(t.Context(), genkit.WithExperimental())
			genkitx.DefineCustomAgent(g, "agent", genkitEcho, opts...)
			test(t, serve(t, genkitRoutes(g)), st != nil)
		})
	})
}

func TestRemoteConversation(t *testing.T) {
	eachServer(t, func(t *testing.T, url string, _ bool) {
		c := chat.Remote[notes](url + "/")
		first := sample.Send(t, c, "こんにちは")
		assert.Equal(t, "re:こんにちは", first.Text())
		_, err := c.Send(t.Context(), "fail")
		require.ErrorIs(t, err, chat.ErrFailed)

		var counts []int
		for chunk, err := range c.SendStream(t.Context(), "b") {
			require.NoError(t, err)
			if chunk.State != nil {
				counts = append(counts, chunk.State.Count)
			}
		}
		assert.Equal(t, []int{2}, counts)
		assert.Equal(t, strings.Fields("こんにちは re:こんにちは b re:b"), sample.History(t, c))

		then, err := first.Snapshot(t.Context())
		require.NoError(t, err)
		assert.Equal(t, first.SnapshotID, then.ID)
		assert.Equal(t, 1, then.State.Count)
		assert.Len(t, then.Messages, 2)
	})
}

func TestRemoteRefusals(t *testing.T) {
	eachServer(t, func(t *testing.T, url string, stored bool) {
		_, err := chat.Remote[notes](url, chat.WithSnapshotID("nope")).Send(t.Context(), "a")
		if !stored {
			assert.Equal(t, status.FailedPrecondition, status.Of(err), err)
			return
		}
		assert.ErrorIs(t, err, chat.ErrNotFound)
		assert.Empty(t, sample.History(t, chat.Remote[notes](url, chat.WithSessionID("new"))))

		_, err = chat.Remote[notes](url+"-misspelt", chat.WithSessionID("new")).Snapshot(t.Context())
		assert.Equal(t, status.NotFound, status.Of(err), "a missing route is no empty session")
	})
}

func TestRemoteReusesItsConnection(t *testing.T) {
	eachServer(t, func(t *testing.T, url string, _ bool) {
		dialed := 0
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if !info.Reused {
				dialed++
			}
		}})
		c := chat.Remote[notes](url)
		for range 5 {
			_, err := c.Send(ctx, "a")
			require.NoError(t, err)
			_, err = c.Task("nope").Get(ctx)
			require.Error(t, err)
		}
		assert.Equal(t, 1, dialed)
	})
}

func TestRemoteCarriesLargeFrames(t *testing.T) {
	text := strings.Repeat("x", 3<<20)
	reply := sample.Send(t, chat.Remote[notes](serve(t, sample.Define(memstore.New(), sample.Echo).Handler())), text)
	assert.Len(t, reply.Text(), len("re:")+len(text))
}

// hanging serves an agent that streams a chunk, then waits to be stopped.
func hanging(t *testing.T) (url string, stopped <-chan struct{}) {
	t.Helper()
	done := make(chan struct{}, 1)
	agent := sample.Define(memstore.New(), func(ctx context.Context, s *session, text string) (*result, error) {
		if text != "hang" {
			return sample.Echo(ctx, s, text)
		}
		_ = s.SendModelChunk(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{ai.NewTextPart("…")}})
		<-ctx.Done()
		done <- struct{}{}
		return nil, ctx.Err()
	})
	return serve(t, agent.Handler()), done
}

func TestRemoteGivingUpAbortsTheTurn(t *testing.T) {
	url, stopped := hanging(t)
	c := chat.Remote[notes](url, chat.WithSessionID("s"))
	for _, err := range c.SendStream(t.Context(), "hang") {
		require.NoError(t, err)
		break
	}
	<-stopped

	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	var last error
	for _, last = range c.SendStream(ctx, "hang") {
		cancel(sample.ErrBoom)
	}
	<-stopped
	assert.ErrorIs(t, last, context.Canceled)
	assert.ErrorIs(t, last, sample.ErrBoom)

	sample.Send(t, c, "a")
	assert.Equal(t, []string{"a", "re:a"}, sample.History(t, c))
}

func TestRemoteLeavesABusySessionToTheServer(t *testing.T) {
	url, _ := hanging(t)
	c := chat.Remote[notes](url, chat.WithSessionID("s"))
	var last error
	for _, last = range c.SendStream(t.Context(), "hang") {
		if last == nil {
			_, err := c.Send(t.Context(), "a", chat.WithBusyPolicy(chat.Reject))
			require.ErrorIs(t, err, chat.ErrBusy)
			_, err = c.Send(t.Context(), "b", chat.WithBusyPolicy(chat.Preempt))
			require.NoError(t, err)
		}
	}
	assert.ErrorIs(t, last, chat.ErrAborted)
}

type tokenKey struct{}

func TestRemoteHeaders(t *testing.T) {
	seen := make(chan string, 3)
	agent := sample.Define(memstore.New(), sample.Echo).Handler()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("X-App") + " " + r.Header.Get("Authorization")
		agent.ServeHTTP(w, r)
	}))
	defer server.Close()
	c := chat.Remote[notes](server.URL+"/agents/agent", chat.WithSessionID("s"), chat.WithHTTPClient(server.Client()),
		chat.WithHeader("x-app", "shop"), chat.WithHeader("authorization", "replaced"),
		chat.WithHeaderFunc(func(ctx context.Context) (http.Header, error) {
			token, ok := ctx.Value(tokenKey{}).(string)
			if !ok {
				return nil, sample.ErrBoom
			}
			return http.Header{"Authorization": {token}}, nil
		}))

	_, err := c.Send(t.Context(), "unsent")
	require.ErrorIs(t, err, sample.ErrBoom)
	_, err = c.Send(context.WithValue(t.Context(), tokenKey{}, "one"), "a")
	require.NoError(t, err)
	_, err = c.Snapshot(context.WithValue(t.Context(), tokenKey{}, "two"))
	require.NoError(t, err)
	assert.Equal(t, []string{"shop one", "shop two"}, []string{<-seen, <-seen})
	assert.Nil(t, server.Client().CheckRedirect)
}

func TestRemoteBadOptions(t *testing.T) {
	agent := sample.Define(nil, sample.Echo)
	url := serve(t, agent.Handler())
	for name, c := range map[string]*chat.Chat[notes]{
		"URL":          chat.Remote[notes](""),
		"nil client":   chat.Remote[notes](url, chat.WithHTTPClient(nil)),
		"nil function": chat.Remote[notes](url, chat.WithHeaderFunc(nil)),
		"header name":  chat.Remote[notes](url, chat.WithHeader("Authorization: secret", "")),
		"header value": chat.Remote[notes](url, chat.WithHeader("Authorization", "secret\n")),
		"in process":   agent.Chat(chat.WithHeader("Authorization", "secret")),
	} {
		_, err := c.Send(t.Context(), "a")
		require.ErrorIs(t, err, chat.ErrInvalidInput, name)
		assert.NotContains(t, err.Error(), "secret", name)
	}
}
