package browsers

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// lagging holds back a stream's writes until somebody has read the session while it was leased.
type lagging struct {
	*memstore.Store
	once sync.Once
	seen chan struct{}
}

func (l *lagging) Read(ctx context.Context, key store.Key, query store.Query) (store.View, error) {
	view, err := l.Store.Read(ctx, key, query)
	if view.Lease.Epoch != 0 {
		l.once.Do(func() { close(l.seen) })
	}
	return view, err
}

func (l *lagging) Commit(ctx context.Context, key store.Key, change store.Change) error {
	if change.Event.Seq > 0 {
		<-l.seen
	}
	return l.Store.Commit(ctx, key, change)
}

func TestAReloadBeforeTheStreamIsStoredShowsTheQuestion(t *testing.T) {
	var url string
	var history []byte
	agent := runtime.DefineAgent("a", func(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		resp, err := http.Get(url + "/s/messages")
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		history, err = io.ReadAll(resp.Body)
		return nil, err
	}, &lagging{Store: memstore.New(), seen: make(chan struct{})})
	server := httptest.NewServer(agent.Handler(runtime.WithAISDK()))
	defer server.Close()
	url = server.URL + "/agents/a/ai-sdk"

	resp, err := http.Post(url, "application/json", strings.NewReader(`{"id":"s","messages":[{"id":"m","role":"user","parts":[{"type":"text","text":"pears"}]}]}`))
	require.NoError(t, err)
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	require.NoError(t, err)
	require.NoError(t, agent.Shutdown(t.Context()))
	assert.Contains(t, string(history), "pears")
}

func TestAReloadDoesNotWaitForATurnThatStoresNoQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var handler http.Handler
		agent := runtime.DefineAgent("a", func(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			began, w := time.Now(), httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/agents/a/ai-sdk/s/messages", nil))
			assert.Equal(t, http.StatusOK, w.Code)
			assert.Zero(t, time.Since(began), "on the bubble's clock, only waiting takes time")
			return nil, nil
		}, memstore.New())
		handler = agent.Handler(runtime.WithAISDK())
		_, err := agent.Chat(chat.WithSessionID("s")).Send(t.Context(), "pears", chat.WithKey("k"))
		require.NoError(t, err)
		require.NoError(t, agent.Shutdown(t.Context()))
	})
}
