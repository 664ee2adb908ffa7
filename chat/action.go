package chat

import (
	"context"
	"encoding/json"
	"errors"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// actionEndpoint calls any agent through its JSON actions.
type actionEndpoint struct {
	agent api.BidiAction
}

// companions is how Genkit's own agents give their other actions.
type companions interface {
	GetSnapshotAction() api.Action
	WaitForSnapshotAction() api.Action
	AbortAction() api.Action
}

func unsupported(what string) error {
	return fault.New(status.ErrUnimplemented, "this agent cannot %s", what)
}

func (a actionEndpoint) Serializes() bool { return false }

func (a actionEndpoint) Invoke(ctx context.Context, req *wire.Request, emit wire.Emit) (*wire.Output, error) {
	if req.Key != "" || req.Busy != "" {
		return nil, unsupported("honour a key or a policy for a busy session")
	}
	input, err := json.Marshal(req.Input)
	init, initErr := json.Marshal(req.Init)
	if err := errors.Join(err, initErr); err != nil {
		return nil, err
	}
	result, err := a.agent.RunBidiJSON(ctx, input, func(_ context.Context, data json.RawMessage) error {
		chunk, err := wire.DecodeChunk(data)
		if err != nil {
			return err
		}
		return emit(wire.Event{Chunk: chunk})
	}, &api.BidiJSONOptions{Init: init})
	if err != nil {
		return nil, err
	}
	return wire.DecodeOutput(result.Result)
}

func (a actionEndpoint) Follow(context.Context, string, wire.Cursor, wire.Emit) (*wire.Output, error) {
	return nil, unsupported("replay a stream")
}

func (a actionEndpoint) Snapshot(ctx context.Context, req *aix.GetSnapshotRequest) (*wire.Snapshot, error) {
	data, err := a.call(ctx, companions.GetSnapshotAction, req)
	if err != nil {
		return nil, err
	}
	return wire.DecodeSnapshot(data)
}

func (a actionEndpoint) Wait(ctx context.Context, req *aix.GetSnapshotRequest) (*wire.Snapshot, error) {
	data, err := a.call(ctx, companions.WaitForSnapshotAction, req)
	if err != nil {
		return nil, err
	}
	return wire.DecodeSnapshot(data)
}

func (a actionEndpoint) Abort(ctx context.Context, req *wire.AbortRequest) (*aix.AgentAbortResponse, error) {
	if req.SnapshotID == "" {
		return nil, unsupported("abort a session's running turn")
	}
	data, err := a.call(ctx, companions.AbortAction, req)
	if err != nil {
		return nil, err
	}
	response := &aix.AgentAbortResponse{}
	return response, json.Unmarshal(data, response)
}

func (a actionEndpoint) call(ctx context.Context, pick func(companions) api.Action, req any) (json.RawMessage, error) {
	agent, ok := a.agent.(companions)
	if !ok || pick(agent) == nil {
		return nil, fault.New(ErrNoStore, "agent %q offers no access to its snapshots", a.agent.Name())
	}
	input, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	return pick(agent).RunJSON(ctx, input, nil)
}
