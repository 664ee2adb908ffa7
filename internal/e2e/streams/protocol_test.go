package streams_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/firebase/genkit/go/core"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

const (
	key      = wire.HeaderKey
	after    = wire.HeaderAfter
	streamID = wire.HeaderStreamID
)

func inMemory() opener {
	st := memstore.New()
	return func() store.Store { return st }
}

func (f *fleet) abort(instance int) {
	status, err := chat.Remote[notes](f.servers[instance].URL+"/agents/a", chat.WithSessionID("s")).Abort(f.t.Context())
	require.NoError(f.t, err)
	assert.Equal(f.t, chat.StatusAborted, status)
}

func TestATurnOutlivesItsConnectionButNotAnAbort(t *testing.T) {
	onEachBackend(t, func(t *testing.T, open opener) {
		f := newFleet(t, open, nil)
		first := f.post(0, "3 wait", key, "k")
		cursor := first.next().Cursor
		require.NoError(t, first.hangUp())

		second := f.post(1, "3 wait", key, "k", after, cursor.String())
		assert.Equal(t, 2, second.next().Seq)
		assert.Equal(t, 3, second.next().Seq)
		assert.Empty(t, f.stopped)

		f.abort(2)
		<-f.stopped
		texts, last := second.rest()
		assert.Empty(t, texts)
		assert.Equal(t, sessionrunner.FinishReasonAborted, last.Result.FinishReason)
		assert.EqualValues(t, 1, f.runs.Load())
	})
}

func TestAnAbortedTurnReplaysItsChunks(t *testing.T) {
	onEachBackend(t, func(t *testing.T, open opener) {
		f := newFleet(t, open, nil)
		first := f.post(0, "5 wait", key, "k")
		<-f.waiting
		f.abort(1)
		for _, s := range []stream{first, f.post(2, "5 wait", key, "k"), f.post(1, "", streamID, first.id)} {
			texts, last := s.rest()
			assert.Equal(t, numbers(5), texts)
			assert.Equal(t, sessionrunner.FinishReasonAborted, last.Result.FinishReason)
		}
		assert.EqualValues(t, 1, f.runs.Load())
	})
}

func TestExpiredChunksLeaveTheResult(t *testing.T) {
	onEachBackend(t, func(t *testing.T, open opener) {
		f := newFleet(t, open, []runtime.Option{runtime.WithStreamTTL(time.Millisecond)})
		_, want := f.post(0, "3", key, "k").rest()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			texts, last := f.post(1, "3", key, "k").rest()
			require.Equal(t, want.Result, last.Result)
			if len(texts) == 0 {
				break
			}
			require.True(t, time.Now().Before(deadline), "the chunks never expired")
		}
		assert.EqualValues(t, 1, f.runs.Load())
	})
}

func TestResumableStreams(t *testing.T) {
	onEachBackend(t, func(t *testing.T, open opener) {
		f := newFleet(t, open, nil, runtime.WithResumableStreams())
		first := f.post(0, "3 wait")
		cursor := first.next().Cursor
		require.NoError(t, first.hangUp())

		whole, tail := f.post(1, "", streamID, first.id), f.post(2, "", streamID, first.id, after, cursor.String())
		close(f.gate)
		texts, last := whole.rest()
		assert.Equal(t, numbers(3), texts)
		assert.Equal(t, "done", last.Result.Message.Text())
		texts, _ = tail.rest()
		assert.Equal(t, numbers(3)[1:], texts)

		assert.Contains(t, f.rejoinWithoutBody(first.id), `"result"`)
		for _, unknown := range []string{"nope", "00000000-0000" + first.id[13:]} {
			assert.Equal(t, http.StatusNoContent, f.post(1, "1", streamID, unknown).code)
		}
		assert.EqualValues(t, 1, f.runs.Load())
	})
}

func (f *fleet) rejoinWithoutBody(id string) string {
	r := httptest.NewRequestWithContext(f.t.Context(), http.MethodPost, "/agents/a?stream=true", nil)
	r.Header.Set(streamID, id)
	w := httptest.NewRecorder()
	f.servers[0].Config.Handler.ServeHTTP(w, r)
	return w.Body.String()
}

func TestATurnWithoutAKeyEndsWithItsConnection(t *testing.T) {
	f := newFleet(t, inMemory(), nil)
	s := f.post(0, "1 wait")
	assert.Empty(t, s.id)
	assert.Zero(t, s.next().Cursor)
	<-f.waiting
	require.NoError(t, s.hangUp())
	<-f.stopped
}

func TestBadHeadersAreRefused(t *testing.T) {
	f := newFleet(t, inMemory(), nil)
	for _, headers := range [][]string{
		{key, ""}, {key, strings.Repeat("k", 257)}, {key, "\xff"}, {key, "a", key, "b"},
		{after, "7"}, {after, "1:-1"}, {after, "1:99999999999999999999"},
	} {
		assert.Equal(t, http.StatusBadRequest, f.post(0, "1", headers...).code, headers)
	}
	assert.Zero(t, f.runs.Load())
}

func TestOnlyItsOwnerFollowsAStream(t *testing.T) {
	owner := runtime.WithOwner(func(ctx context.Context) (string, error) {
		user, _ := core.FromContext(ctx)["user"].(string)
		return user, nil
	})
	f := newFleet(t, inMemory(), []runtime.Option{owner}, runtime.WithContextProviders(func(_ context.Context, r core.RequestData) (core.ActionContext, error) {
		return core.ActionContext{"user": r.Headers["user"]}, nil
	}))
	first := f.post(0, "1", key, "k", "User", "owner")
	first.rest()
	for user, code := range map[string]int{"owner": http.StatusOK, "other": http.StatusNoContent, "": http.StatusUnauthorized} {
		assert.Equal(t, code, f.post(1, "", streamID, first.id, "User", user).code, user)
	}
}

func TestAFilteredStreamResumesWithTheSamePatches(t *testing.T) {
	f := newFleet(t, inMemory(), nil, runtime.WithStateFilter(func(_ context.Context, s *runtime.State[notes]) (*runtime.State[notes], error) {
		s.Custom.Secret = ""
		return s, nil
	}))
	first := f.post(0, "3 count", key, "k")
	cursor, second := first.next().Cursor, first.next()
	assert.JSONEq(t, `{"customPatch":[{"op":"replace","path":"/count","value":2}]}`, string(second.Message))
	first.rest()
	assert.Equal(t, second, f.post(1, "3 count", key, "k", after, cursor.String()).next())
	assert.Equal(t, second, f.post(2, "", streamID, first.id, after, cursor.String()).next())
}

func TestAFailedFilterAbortsAKeyedTurn(t *testing.T) {
	f := newFleet(t, inMemory(), nil, runtime.WithChunkFilter(func(context.Context, *sessionrunner.AgentStreamChunk) (*sessionrunner.AgentStreamChunk, error) {
		return nil, errors.New("hidden")
	}))
	first := f.post(0, "1 wait", key, "k")
	_, last := first.rest()
	<-f.stopped
	_, replayed := f.post(1, "", streamID, first.id).rest()
	for _, failure := range []string{string(last.Error), string(replayed.Error)} {
		assert.Contains(t, failure, "server's log")
		assert.NotContains(t, failure, "hidden")
	}
}
