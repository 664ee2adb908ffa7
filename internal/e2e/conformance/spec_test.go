package conformance

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/store"
)

func TestGenkitCases(t *testing.T) {
	path := os.Getenv("TURNLOOP_CONFORMANCE")
	if path == "" {
		t.Skip("set TURNLOOP_CONFORMANCE to the path of Genkit's agent.yaml")
	}
	runCases(t, path)
}

func TestOwnCases(t *testing.T) { runCases(t, "testdata/protocol.yaml") }

func runCases(t *testing.T, path string) {
	t.Parallel()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var spec struct {
		Tests []struct {
			Name, Agent string
			Steps       []object
		}
	}
	require.NoError(t, yaml.Unmarshal(data, &spec))
	require.NotEmpty(t, spec.Tests)
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		st := open()
		for _, c := range spec.Tests {
			t.Run(c.Name, func(t *testing.T) {
				run := &caseRun{app: newApp(t, st, c.Agent), agent: c.Agent, captured: object{}}
				for i, raw := range c.Steps {
					t.Logf("step %d: %s", i+1, raw["type"])
					run.step(raw)
				}
			})
		}
	})
}

// step is decoded strictly, so that no expectation is ever skipped.
type step struct {
	Type string

	Init           any
	Inputs         []any
	ModelResponses []*ai.ModelResponse
	StreamChunks   [][]*ai.ModelResponseChunk

	SnapshotID, SessionID string
	MetadataOnly          bool

	ExpectChunks                 []any
	ExpectOutput, ExpectSnapshot object
	ExpectPreviousStatus         json.RawMessage
	ExpectError                  any

	CaptureSnapshotID, CaptureSessionID, CaptureState string
}

type caseRun struct {
	*app
	agent    string
	captured object
}

func (r *caseRun) step(raw object) {
	data := encode(r.t, raw)
	for name, value := range r.captured {
		data = bytes.ReplaceAll(data, encode(r.t, "{{"+name+"}}"), encode(r.t, value))
	}
	var s step
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	require.NoError(r.t, decoder.Decode(&s))

	switch s.Type {
	case "send":
		r.sendStep(&s)
	case "getSnapshotData":
		r.readStep(api.ActionTypeAgentSnapshot, &s)
	case "waitUntilCompleted":
		r.readStep(api.ActionTypeAgentWait, &s)
	case "abort":
		r.abortStep(&s)
	default:
		r.t.Fatalf("unknown step %q", s.Type)
	}
}

func (r *caseRun) sendStep(s *step) {
	r.model.script(s.ModelResponses, s.StreamChunks)
	chunks, output, err := r.send(r.agent, s.Init, s.Inputs...)
	if r.refused(s, err) {
		return
	}
	if s.ExpectChunks != nil {
		require.Len(r.t, chunks, len(s.ExpectChunks))
		require.NoError(r.t, match(s.ExpectChunks, chunks))
	}
	r.expect(s.ExpectOutput, output)
	r.capture(s, output)
}

func (r *caseRun) readStep(kind api.ActionType, s *step) {
	snapshot, err := r.call(kind, r.agent, object{"snapshotId": s.SnapshotID, "sessionId": s.SessionID, "metadataOnly": s.MetadataOnly})
	if r.refused(s, err) {
		return
	}
	r.expect(s.ExpectSnapshot, snapshot)
	r.capture(s, snapshot)
}

// abortStep reads the previous status itself, since the action reports the one after.
func (r *caseRun) abortStep(s *step) {
	request := object{"snapshotId": s.SnapshotID}
	before, readErr := r.call(api.ActionTypeAgentSnapshot, r.agent, request)
	after, err := r.call(api.ActionTypeAgentAbort, r.agent, request)
	if string(s.ExpectPreviousStatus) == "null" {
		require.Equal(r.t, status.NotFound, status.Of(readErr))
		require.Equal(r.t, status.NotFound, status.Of(err))
		return
	}
	if r.refused(s, err) {
		return
	}
	require.NoError(r.t, readErr)
	if s.ExpectPreviousStatus != nil {
		require.Equal(r.t, decode[any](r.t, s.ExpectPreviousStatus), before["status"])
	}
	want := before["status"]
	if want == "pending" {
		want = "aborted"
	}
	require.Equal(r.t, object{"snapshotId": s.SnapshotID, "status": want}, after)
}

// refused checks err against the step. Statuses are compared; wording is each runtime's own.
func (r *caseRun) refused(s *step, err error) bool {
	if s.ExpectError == nil {
		require.NoError(r.t, err)
		return false
	}
	require.Error(r.t, err)
	if want, ok := s.ExpectError.(object); ok && want["status"] != nil {
		require.EqualValues(r.t, want["status"], status.Of(err), "%v", err)
	}
	return true
}

func (r *caseRun) expect(want, got object) {
	for key, value := range want {
		var err error
		switch key {
		case "hasSnapshotId":
			err = match(value, got["snapshotId"] != nil)
		case "hasSessionId":
			state, _ := got["state"].(object)
			err = match(value, state["sessionId"] != nil)
		case "stateContains":
			err = match(value, got["state"])
		case "artifactsContain":
			err = match(value, got["artifacts"])
		case "errorContains":
			failure, _ := got["error"].(object)
			require.NotEmpty(r.t, failure["message"], "no error in %v", got)
			if code, ok := value.(object)["status"]; ok {
				err = match(code, failure["status"])
			} else {
				require.Contains(r.t, failure["message"], value.(object)["message"], "a handler's own words are kept")
			}
		default:
			err = match(value, got[key])
		}
		require.NoError(r.t, err, "%s of %s", key, encode(r.t, got))
	}
}

func (r *caseRun) capture(s *step, from object) {
	for field, name := range map[string]string{"snapshotId": s.CaptureSnapshotID, "sessionId": s.CaptureSessionID, "state": s.CaptureState} {
		if name != "" {
			require.NotEmpty(r.t, from[field], "no %s in %v", field, from)
			r.captured[name] = from[field]
		}
	}
}
