package chat_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/firebase/genkit/go/core/status"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// eachKeylessServer runs a test on the servers that ignore keys.
func eachKeylessServer(t *testing.T, test func(t *testing.T, h http.Handler)) {
	t.Helper()
	g := genkit.Init(t.Context())
	sample.Define(memstore.New(), sample.Echo, runtime.WithGenkit(g))
	t.Run("Genkit's", func(t *testing.T) { test(t, genkitRoutes(g)) })
	t.Run("without a store", func(t *testing.T) { test(t, sample.Define(nil, sample.Echo).Handler()) })
}

func TestRemoteNeverRepeatsASendThatCouldRunTwice(t *testing.T) {
	eachKeylessServer(t, func(t *testing.T, h http.Handler) {
		var sends atomic.Int32
		_, err := chat.Remote[notes](serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				sends.Add(1)
				h.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			h.ServeHTTP(w, r)
		}))).Send(t.Context(), "a")
		require.ErrorIs(t, err, chat.ErrOutcomeUnknown)
		assert.EqualValues(t, 1, sends.Load())
	})
}

func TestRemoteSaysThatItsKeyWasIgnored(t *testing.T) {
	eachKeylessServer(t, func(t *testing.T, h http.Handler) {
		var logged bytes.Buffer
		defer slog.SetDefault(slog.Default())
		slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
		c := chat.Remote[notes](serve(t, h))
		_, err := c.Send(t.Context(), "a", chat.WithKey("k"))
		require.NoError(t, err)
		assert.Contains(t, logged.String(), "ignored a send's key")

		_, err = c.Send(t.Context(), "a", chat.WithKey("k"))
		require.ErrorIs(t, err, status.ErrUnimplemented)
		for _, err := range c.Task("run").Stream(t.Context()) {
			require.Error(t, err)
		}
		assert.Equal(t, []string{"a", "re:a"}, sample.History(t, c))
	})
}
