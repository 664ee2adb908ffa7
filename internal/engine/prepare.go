package engine

import (
	"cmp"
	"context"

	"github.com/firebase/genkit/go/core/status"
	"github.com/google/uuid"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// prepare checks the request, and works out which session it is for.
func (inv *invocation) prepare(ctx context.Context) (err error) {
	e, init := inv.engine, inv.req.Init
	if err := cmp.Or(context.Cause(ctx), inv.req.Busy.Check(), e.checkInput(inv.req.Input)); err != nil {
		return err
	}
	if init.State != nil && (init.SessionID != "" || init.SnapshotID != "") {
		return fault.New(fault.ErrInvalidInput, "send a state or an ID, not both: a state carries its own sessionId")
	}
	if e.cfg.Store == nil {
		return inv.prepareHeld(ctx)
	}
	if init.State != nil {
		return fault.New(status.ErrFailedPrecondition, "Cannot send 'state' to agent %q, which has a store: send a sessionId or a snapshotId instead", e.cfg.Name)
	}
	inv.sessionID, inv.pinned = init.SessionID, init.SnapshotID
	if inv.req.Key != "" {
		if inv.call, err = newCall(inv.req); err != nil {
			return err
		}
	}
	switch {
	case inv.sessionID != "" || inv.pinned != "":
	case inv.call != nil:
		inv.sessionID = wire.SessionOf(inv.req.Key)
	default:
		inv.sessionID = uuid.NewString()
	}
	inv.key, err = e.locate(ctx, inv.sessionID, inv.pinned)
	return err
}

// prepareHeld starts from the state that the caller sent.
func (inv *invocation) prepareHeld(ctx context.Context) (err error) {
	e, init := inv.engine, inv.req.Init
	for field, id := range map[string]string{"sessionId": init.SessionID, "snapshotId": init.SnapshotID} {
		if id != "" {
			return fault.New(fault.ErrNoStore, "Cannot use '%s' with agent %q, which has no store: send the state instead, or give the agent a store", field, e.cfg.Name)
		}
	}
	if inv.req.Key != "" {
		return fault.New(fault.ErrNoStore, "agent %q has no store, so it cannot remember a key", e.cfg.Name)
	}
	var held state.State
	if init.State != nil {
		inv.sessionID = init.State.SessionID
		if held, err = state.FromHeld(init.State); err != nil {
			return fault.New(fault.ErrInvalidInput, "invalid state: %w", err)
		}
	}
	if inv.sessionID == "" {
		inv.sessionID = uuid.NewString()
	}
	if err := cmp.Or(wire.CheckID("session ID", inv.sessionID), e.checkSize(held, state.State{}), e.cfg.Kind.Check(held.Custom)); err != nil {
		return err
	}
	inv.at = journal.Origin(held)
	inv.key.Owner, err = e.owner(ctx)
	return err
}

// locate returns the key of the caller's session, given either ID or both.
func (e *Engine) locate(ctx context.Context, sessionID, snapshotID string) (key store.Key, err error) {
	if e.cfg.Store == nil {
		return key, fault.New(fault.ErrNoStore, "agent %q has no store, so it has no snapshots", e.cfg.Name)
	}
	key.Agent = e.cfg.Name
	if key.Owner, err = e.owner(ctx); err != nil {
		return key, err
	}
	if sessionID != "" || snapshotID == "" {
		if err := wire.CheckID("session ID", sessionID); err != nil {
			return key, err
		}
		key.Tag = snapid.Tag(sessionID)
	}
	if snapshotID == "" {
		return key, nil
	}
	if err := wire.CheckID("snapshot ID", snapshotID); err != nil {
		return key, err
	}
	tag, ok := snapid.TagOf(snapshotID)
	if !ok {
		return key, snapshotNotFound(snapshotID)
	}
	foreign := key.Tag != "" && key.Tag != tag
	if key.Tag = tag; foreign {
		return key, e.refuseForeign(ctx, key, sessionID, snapshotID)
	}
	return key, nil
}

// refuseForeign tells a snapshot of another of the caller's sessions from one
// that the caller does not have.
func (e *Engine) refuseForeign(ctx context.Context, key store.Key, sessionID, snapshotID string) error {
	s, err := e.read(ctx, key, query{snapshotID: snapshotID})
	if err != nil {
		return err
	}
	if s.snapshot == "" {
		return snapshotNotFound(snapshotID)
	}
	return fault.New(fault.ErrInvalidID, "snapshot %q does not belong to session %q", snapshotID, sessionID)
}

func (e *Engine) owner(ctx context.Context) (string, error) {
	if e.cfg.Owner == nil {
		return "", nil
	}
	owner, err := e.cfg.Owner(ctx)
	if err != nil {
		return "", unauthenticated(err)
	}
	if owner == "" {
		return "", fault.New(status.ErrUnauthenticated, "agent %q needs to know its caller, and the request names nobody: its WithOwner function returned no name", e.cfg.Name)
	}
	return owner, wire.CheckID("owner", owner)
}
