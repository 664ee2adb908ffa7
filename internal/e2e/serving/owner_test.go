package serving_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/core/status"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func provideUser(_ context.Context, req core.RequestData) (core.ActionContext, error) {
	return core.ActionContext{"user": req.Headers["user"]}, nil
}

func user(ctx context.Context) (string, error) {
	name, _ := core.FromContext(ctx)["user"].(string)
	return name, nil
}

func TestAnotherOwnerFindsNothing(t *testing.T) {
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		g, finish := genkit.Init(t.Context()), make(chan struct{})
		agent := define(t, func(ctx context.Context, sess *sessionrunner.Session, text string) error {
			if text == "wait" {
				select {
				case <-finish:
				case <-ctx.Done():
				}
			}
			return echo(ctx, sess, text)
		}, open(), runtime.WithGenkit(g), runtime.WithOwner(user))
		release := func() { close(finish) }
		defer func() { release() }()

		actions, mux := map[string]api.Action{}, http.NewServeMux()
		for route, kind := range map[string]string{"": "agent", "/getSnapshot": "agent-snapshot", "/waitForSnapshot": "agent-wait", "/abort": "agent-abort"} {
			actions[route] = genkit.LookupAction(g, "/"+kind+"/a")
			mux.Handle("POST /agents/a"+route, genkit.Handler(actions[route], genkit.WithContextProviders(provideUser)))
		}
		ours, genkits := serve(t, agent.Handler(runtime.WithContextProviders(provideUser))), serve(t, mux)
		done := ours.post("", turn("s", "hi"), "User", "owner").output().SnapshotID
		pending := ours.post("", detached("s", "wait"), "User", "owner").output().SnapshotID

		type request struct{ route, init, data string }
		requests := []request{{"/getSnapshot", "null", `{"sessionId":"s"}`}, {"/abort", "null", `{"sessionId":"s"}`}}
		for _, id := range []string{done, pending} {
			for _, session := range []string{"", "s", "elsewhere"} {
				ids := fmt.Sprintf(`{"snapshotId":%q,"sessionId":%q}`, id, session)
				requests = append(requests, request{"", ids, `{"message":{"content":[{"text":"hi"}]}}`},
					request{"/getSnapshot", "null", ids}, request{"/waitForSnapshot", "null", ids}, request{"/abort", "null", ids})
			}
		}
		other := core.WithActionContext(t.Context(), core.ActionContext{"user": "other"})
		for _, r := range requests {
			body := fmt.Sprintf(`{"data":%s}`, r.data)
			var err error
			if r.route == "" {
				body = fmt.Sprintf(`{"init":%s,"data":%s}`, r.init, r.data)
				opts := &api.BidiJSONOptions{Init: json.RawMessage(r.init)}
				conn, connErr := agent.ConnectJSON(other, opts)
				require.NoError(t, connErr)
				_ = conn.Send(json.RawMessage(r.data)) // It may have been refused already.
				require.NoError(t, conn.Close())
				_, connErr = conn.Output()
				assert.Equal(t, status.NotFound, status.Of(connErr), r)
				_, err = agent.RunBidiJSON(other, json.RawMessage(r.data), nil, opts)
			} else {
				_, err = actions[r.route].RunJSON(other, json.RawMessage(r.data), nil)
			}
			assert.Equal(t, status.NotFound, status.Of(err), r)
			for _, s := range []site{ours, genkits} {
				assert.Equal(t, http.StatusNotFound, s.post(r.route, body, "User", "other").code, r)
				assert.Contains(t, s.post(r.route+"?stream=true", body, "User", "other").text(), `"status":"NOT_FOUND"`, r)
				assert.Equal(t, http.StatusUnauthorized, s.post(r.route, body).code, r)
			}
		}

		// The same session ID is another session, and the owner's run is untouched.
		ours.post("", turn("s", "mine"), "User", "other").output()
		assert.Len(t, ours.post("/getSnapshot", about("sessionId", "s"), "User", "other").snapshot().State.Messages, 2)
		release()
		release = func() {}
		for _, s := range []site{ours, genkits} {
			settled := s.post("/waitForSnapshot", about("snapshotId", pending), "User", "owner").snapshot()
			assert.EqualValues(t, "completed", settled.Status)
			assert.Len(t, settled.State.Messages, 4)
		}
	})
}

func TestProvidersSeeTheDataAndTheTarget(t *testing.T) {
	shared := core.ActionContext{"plan": "free", "user": "nobody"}
	agent := define(t, func(ctx context.Context, sess *sessionrunner.Session, _ string) error {
		return echo(ctx, sess, fmt.Sprint(core.FromContext(ctx)))
	}, memstore.New())
	inputs := make(chan string, 2)
	s := serve(t, agent.Handler(runtime.WithContextProviders(
		func(ctx context.Context, req core.RequestData) (core.ActionContext, error) {
			target := runtime.TargetFrom(ctx)
			inputs <- fmt.Sprintf("%s %s %s", target.Agent, target.SessionID, req.Input)
			return shared, nil
		}, provideUser)))
	assert.Equal(t, "map[plan:free user:u]", s.post("", turn("s", "hi"), "User", "u").output().Message.Text())
	assert.Equal(t, `a s {"message":{"content":[{"text":"hi"}]}}`, <-inputs)
	s.post("/abort", about("sessionId", "s"))
	assert.Equal(t, `a s {"sessionId":"s"}`, <-inputs)
	assert.Equal(t, "nobody", shared["user"])
}
