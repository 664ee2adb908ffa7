package chat

import (
	"context"
	"errors"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Status is where a snapshot stands.
type Status = aix.SnapshotStatus

// The statuses. Only a detached run is ever pending, or expired: its worker died.
const (
	StatusCompleted = aix.SnapshotStatusCompleted
	StatusFailed    = aix.SnapshotStatusFailed
	StatusAborted   = aix.SnapshotStatusAborted
	StatusPending   = aix.SnapshotStatusPending
	StatusExpired   = aix.SnapshotStatusExpired
)

// SnapshotInfo describes a snapshot.
type SnapshotInfo struct {
	ID           string
	ParentID     string // "" for a session's first.
	SessionID    string
	Status       Status
	FinishReason sessionrunner.FinishReason
	Err          error // Why it failed, was aborted or expired.
	CreatedAt    time.Time
	UpdatedAt    time.Time
}

// Snapshot is a conversation at the end of a turn. A pending one has no contents yet.
type Snapshot[S any] struct {
	SnapshotInfo
	Messages  []*ai.Message
	Artifacts []*sessionrunner.Artifact
	State     S
}

// Interrupts returns the tool requests that wait for an answer.
func (s *Snapshot[S]) Interrupts() []*Interrupt { return interruptsOf(s.Messages) }

// Snapshot returns the conversation that the chat's next turn would continue,
// as the agent has it now. It is empty before the first turn.
func (c *Chat[S]) Snapshot(ctx context.Context) (*Snapshot[S], error) {
	if c.invalid != nil {
		return nil, c.invalid
	}
	at := c.position()
	empty := &Snapshot[S]{SnapshotInfo: SnapshotInfo{SessionID: at.sessionID}}
	if at.held != nil {
		return heldSnapshot[S](at.sessionID, at.held)
	}
	init := at.init()
	if init.SessionID == "" && init.SnapshotID == "" {
		return empty, nil
	}
	snapshot, err := c.endpoint.Snapshot(ctx, &aix.GetSnapshotRequest{SessionID: init.SessionID, SnapshotID: init.SnapshotID})
	if at.snapshotID == "" && errors.Is(err, ErrNotFound) {
		return empty, nil
	}
	return snapshotOf[S](snapshot, err)
}

// Snapshots lists the snapshots of the chat's session, those of every branch, in
// commit order. Only a turnloop agent in this process can list them.
func (c *Chat[S]) Snapshots(ctx context.Context) ([]SnapshotInfo, error) {
	lister, ok := c.endpoint.(interface {
		Snapshots(ctx context.Context, sessionID string) ([]*wire.Snapshot, error)
	})
	sessionID, err := c.session(ctx)
	switch {
	case err != nil || sessionID == "":
		return nil, err
	case !ok:
		return nil, unsupported("list a session's snapshots")
	}
	snapshots, err := lister.Snapshots(ctx, sessionID)
	infos := make([]SnapshotInfo, len(snapshots))
	for i, snapshot := range snapshots {
		infos[i] = infoOf(snapshot)
	}
	return infos, err
}

// session returns the session's ID, asking the agent if only a snapshot is known.
func (c *Chat[S]) session(ctx context.Context) (string, error) {
	at := c.position()
	if c.invalid != nil || at.sessionID != "" || at.snapshotID == "" {
		return at.sessionID, c.invalid
	}
	snapshot, err := c.endpoint.Snapshot(ctx, &aix.GetSnapshotRequest{SnapshotID: at.snapshotID, MetadataOnly: true})
	if err != nil {
		return "", err
	}
	return snapshot.SessionID, nil
}

func infoOf(w *wire.Snapshot) SnapshotInfo {
	info := SnapshotInfo{
		ID: w.SnapshotID, ParentID: w.ParentID, SessionID: w.SessionID,
		Status: w.Status, FinishReason: w.FinishReason, CreatedAt: w.CreatedAt, UpdatedAt: w.UpdatedAt,
	}
	if w.Error != nil {
		info.Err = w.Error
	}
	return info
}

func snapshotOf[S any](w *wire.Snapshot, err error) (*Snapshot[S], error) {
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot[S]{SnapshotInfo: infoOf(w)}
	if w.State != nil {
		snapshot.Messages, snapshot.Artifacts = w.State.Messages, w.State.Artifacts
		if snapshot.State, err = decodeCustom[S](w.State.Custom); err != nil {
			return nil, err
		}
	}
	return snapshot, nil
}

// heldSnapshot copies a state that the caller holds, without its private slots.
func heldSnapshot[S any](sessionID string, w *state.Wire) (*Snapshot[S], error) {
	held, err := state.FromHeld(w)
	if err != nil {
		return nil, fault.New(ErrInvalidInput, "invalid state: %w", err)
	}
	copied, err := held.Public(sessionID)
	return snapshotOf[S](&wire.Snapshot{SessionID: sessionID, State: copied}, err)
}

func pending(snapshotID string) error {
	return fault.New(ErrPending, "snapshot %q is pending, and has no state yet: wait for its detached run", snapshotID)
}
