package conformance

import (
	"encoding/json"
	"testing"

	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/require"
)

func (a *app) action(kind api.ActionType, agent string) api.Action {
	action := genkit.LookupAction(a.g, api.KeyFromName(kind, agent))
	require.NotNil(a.t, action, "%s has no %s action", agent, kind)
	return action
}

func (a *app) connect(agent string, init any) (api.BidiJSONConnection, error) {
	return a.action(api.ActionTypeAgent, agent).(api.BidiAction).ConnectJSON(a.ctx, &api.BidiJSONOptions{Init: encode(a.t, init)})
}

// send connects, sends the inputs and closes.
func (a *app) send(agent string, init any, inputs ...any) (chunks []any, output object, err error) {
	conn, err := a.connect(agent, init)
	if err != nil {
		return nil, nil, err
	}
	for _, input := range inputs {
		if conn.Send(encode(a.t, input)) != nil {
			break // The invocation is over, and Output says why.
		}
	}
	require.NoError(a.t, conn.Close())
	for chunk, err := range conn.Receive() {
		require.NoError(a.t, err)
		chunks = append(chunks, decode[any](a.t, chunk))
	}
	data, err := conn.Output()
	if err != nil {
		return chunks, nil, err
	}
	return chunks, decode[object](a.t, data), nil
}

// call runs one of an agent's companion actions.
func (a *app) call(kind api.ActionType, agent string, request object) (object, error) {
	data, err := a.action(kind, agent).RunJSON(a.ctx, encode(a.t, request), nil)
	if err != nil {
		return nil, err
	}
	return decode[object](a.t, data), nil
}

func encode(t *testing.T, value any) json.RawMessage {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return data
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &value), "%s", data)
	return value
}
