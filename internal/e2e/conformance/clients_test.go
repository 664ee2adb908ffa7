package conformance

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/genkit"
	genkitx "github.com/firebase/genkit/go/genkit/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store/memstore"
)

const (
	counter = "customAgentWithCustomStateStore"
	hello   = `{"message":{"role":"user","content":[{"text":"hello"}]}}`
)

func TestListAgentsAndTheirRoutes(t *testing.T) {
	a := newApp(t, memstore.New())
	var names, paths []string
	for _, agent := range genkitx.ListAgents(a.g) {
		names = append(names, agent.Name())
	}
	assert.Subset(t, names, []string{"promptAgent", counter})
	for _, route := range genkitx.AllAgentRoutes(a.g) {
		paths = append(paths, strings.TrimPrefix(route.Path, "/agents/"))
	}
	assert.Subset(t, paths, []string{"promptAgent", counter, counter + "/getSnapshot", counter + "/waitForSnapshot", counter + "/abort"})
	assert.NotContains(t, paths, "promptAgent/getSnapshot")
}

func TestLookupAgent(t *testing.T) {
	onEachBackend(t, func(t *testing.T, a *app) {
		assert.Equal(t, aix.AgentStateManagementClient, genkitx.LookupAgent(a.g, "promptAgent").Metadata().StateManagement)
		handle := genkitx.LookupAgent(a.g, counter)
		assert.Equal(t, aix.AgentStateManagementServer, handle.Metadata().StateManagement)
		assert.True(t, handle.Metadata().Abortable)

		first, err := handle.RunText(a.ctx, "hello")
		require.NoError(t, err)
		assert.Equal(t, "done", first.Message.Text())
		input := &aix.AgentInput{Message: ai.NewUserTextMessage("again")}
		task, err := handle.RunDetached(a.ctx, input, aix.WithSessionID[json.RawMessage](first.SessionID))
		require.NoError(t, err)
		settled, err := task.Wait(a.ctx)
		require.NoError(t, err)
		assert.Equal(t, aix.SnapshotStatusCompleted, settled.Status)
		latest, err := handle.GetLatestSnapshot(a.ctx, first.SessionID)
		require.NoError(t, err)
		assert.Equal(t, settled.SnapshotID, latest.SnapshotID)
		assert.JSONEq(t, `{"counter":2}`, string(latest.State.Custom))

		_, err = handle.GetSnapshot(a.ctx, "no-such-snapshot")
		assert.ErrorIs(t, err, aix.ErrSnapshotNotFound)

		task, err = genkitx.LookupAgent(a.g, "customAgentBlocking").RunDetached(a.ctx, input)
		require.NoError(t, err)
		after, err := task.Abort(a.ctx)
		require.NoError(t, err)
		assert.Equal(t, aix.SnapshotStatusAborted, after)
	})
}

func TestGenkitHandler(t *testing.T) {
	onEachBackend(t, func(t *testing.T, a *app) {
		mux := http.NewServeMux()
		for _, route := range genkitx.AllAgentRoutes(a.g) {
			mux.Handle(route.Pattern(), route.Handler())
		}
		server := httptest.NewServer(mux)
		defer server.Close()
		post := func(path, body string, wantCode int) string {
			t.Helper()
			resp, err := server.Client().Post(server.URL+"/agents/"+counter+path, "application/json", strings.NewReader(body))
			require.NoError(t, err)
			defer resp.Body.Close()
			data, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			require.Equal(t, wantCode, resp.StatusCode, "%s", data)
			return string(data)
		}
		expect := func(want, got string) {
			t.Helper()
			assert.NoError(t, match(decode[any](t, []byte(want)), decode[any](t, []byte(got))))
		}

		expect(`{"result":{"finishReason":"stop"}}`, post("", `{"data":`+hello+`}`, http.StatusOK))
		turn := `{"init":{"sessionId":"web"},"data":` + hello + `}`
		expect(`{"result":{"sessionId":"web"}}`, post("", turn, http.StatusOK))

		frames := strings.Split(post("?stream=true", turn, http.StatusOK), "data: ")[1:]
		require.Len(t, frames, 3)
		expect(`{"message":{"customPatch":[{"value":{"counter":2}}]}}`, frames[0])
		expect(`{"message":{"turnEnd":{"finishReason":"stop"}}}`, frames[1])
		id := decode[struct{ Result aix.AgentOutput[any] }](t, []byte(frames[2])).Result.SnapshotID

		byID := `{"data":{"snapshotId":"` + id + `"}}`
		expect(`{"result":{"state":{"custom":{"counter":2}}}}`, post("/getSnapshot", byID, http.StatusOK))
		expect(`{"result":{"status":"completed"}}`, post("/waitForSnapshot", byID, http.StatusOK))
		expect(`{"result":{"status":"completed"}}`, post("/abort", byID, http.StatusOK))

		post("/getSnapshot", `{"data":{"sessionId":"unknown"}}`, http.StatusNotFound)
		assert.Contains(t, post("", `{"init":{"state":{}},"data":`+hello+`}`, http.StatusBadRequest), "state")
		assert.Contains(t, post("", `{"data":{"message":7}}`, http.StatusBadRequest), "message")
	})
}

func TestManyTurnsOnOneConnection(t *testing.T) {
	onEachBackend(t, func(t *testing.T, a *app) {
		const rounds = 25
		init := object{"sessionId": "open"}
		conn, err := a.connect(counter, init)
		require.NoError(t, err)
		next, stop := iter.Pull2(conn.Receive())
		defer stop()
		receive := func() aix.AgentStreamChunk {
			data, err, ok := next()
			require.True(t, ok)
			require.NoError(t, err)
			return decode[aix.AgentStreamChunk](t, data)
		}

		// Another caller takes a turn between each two of the connection's.
		var parent any
		for round := range rounds {
			require.NoError(t, conn.Send(json.RawMessage(hello)))
			assert.Equal(t, object{"counter": float64(2*round + 1)}, receive().CustomPatch[0].Value)
			snapshot, err := a.call(api.ActionTypeAgentSnapshot, counter, object{"snapshotId": receive().TurnEnd.SnapshotID})
			require.NoError(t, err, "a turn is saved before its end is sent")
			assert.Equal(t, parent, snapshot["parentId"])

			_, output, err := a.send(counter, init, json.RawMessage(hello))
			require.NoError(t, err)
			parent = output["snapshotId"]
		}
		require.NoError(t, conn.Close())
		output, err := conn.Output()
		require.NoError(t, err)
		assert.NoError(t, match(object{"sessionId": "open", "finishReason": "stop"}, decode[any](t, output)))
	})
}

func TestAHandlerCanRunFlowSteps(t *testing.T) {
	a := newApp(t, memstore.New())
	a.defineCustom("stepping", nil, func(ctx context.Context, _ *runner) error {
		_, err := genkit.Run(ctx, "step", func() (int, error) { return 1, nil })
		return err
	})
	_, output, err := a.send("stepping", nil, json.RawMessage(hello))
	require.NoError(t, err)
	assert.Nil(t, output["error"])
}
