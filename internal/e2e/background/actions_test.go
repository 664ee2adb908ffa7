package background_test

import (
	"encoding/json"
	"fmt"
	"testing"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
)

func TestCompanionActions(t *testing.T) {
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		g := genkit.Init(t.Context())
		a := start(t, false, open())
		start(t, false, open(), runtime.WithGenkit(g))
		run := func(kind, input string) (json.RawMessage, error) {
			return genkit.LookupAction(g, "/agent-"+kind+"/agent").RunJSON(t.Context(), json.RawMessage(input), nil)
		}
		call := func(kind, input string) (snapshot aix.SessionSnapshot[int]) {
			data, err := run(kind, input)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &snapshot))
			return snapshot
		}

		send(t, a.chat(inSession), "one")
		id := a.detach(t, "hold")
		byID := fmt.Sprintf(`{"snapshotId":%q}`, id)
		for _, input := range []string{byID, `{"sessionId":"s"}`} {
			pending := call("snapshot", input)
			assert.Equal(t, id, pending.SnapshotID)
			assert.Equal(t, chat.StatusPending, pending.Status)
			assert.NotNil(t, pending.HeartbeatAt)
			assert.Nil(t, pending.State)
		}

		assert.Equal(t, chat.StatusAborted, call("abort", byID).Status)
		settled := call("wait", byID)
		assert.Equal(t, chat.StatusAborted, settled.Status)
		assert.Equal(t, 1, settled.State.Custom)
		bare := call("snapshot", `{"sessionId":"s","metadataOnly":true}`)
		assert.Equal(t, id, bare.SnapshotID)
		assert.Nil(t, bare.State)

		for _, kind := range []string{"snapshot", "wait", "abort"} {
			_, err := run(kind, `{}`)
			assert.Equal(t, status.InvalidArgument, status.Of(err), kind)
			_, err = run(kind, `{"snapshotId":"unknown"}`)
			assert.ErrorIs(t, err, chat.ErrNotFound, kind)
		}
	})
}
