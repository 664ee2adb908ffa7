package engine

import (
	"context"
	"slices"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// Snapshot implements wire.Endpoint.
func (e *Engine) Snapshot(ctx context.Context, req *aix.GetSnapshotRequest) (*wire.Snapshot, error) {
	if req.SessionID == "" && req.SnapshotID == "" {
		return nil, fault.New(fault.ErrInvalidID, "give a snapshotId or a sessionId")
	}
	key, err := e.locate(ctx, req.SessionID, req.SnapshotID)
	if err != nil {
		return nil, err
	}
	return e.snapshot(ctx, key, req)
}

func (e *Engine) snapshot(ctx context.Context, key store.Key, req *aix.GetSnapshotRequest) (*wire.Snapshot, error) {
	q, known := query{snapshotID: req.SnapshotID}, e.cache.Get(key)
	if !req.MetadataOnly {
		q = q.since(known)
	}
	s, err := e.read(ctx, key, q)
	switch {
	case err != nil:
		return nil, err
	case req.SnapshotID != "" && s.snapshot == "":
		return nil, snapshotNotFound(req.SnapshotID)
	case s.Len == 0 || s.checkID(req.SessionID) != nil:
		return nil, sessionNotFound(req.SessionID)
	}

	id := req.SnapshotID
	if id == "" {
		id = journal.HeadID(&s.View)
	}
	if s.run != nil && s.run.ID == id && !e.isPending(s, id) {
		return e.expired(ctx, s, req.MetadataOnly)
	}
	if req.MetadataOnly || e.isPending(s, id) {
		header, err := e.loadHeader(ctx, s)
		return e.describe(s, &header), err
	}
	at, err := e.load(ctx, s, known)
	if err != nil {
		return nil, err
	}
	_ = e.remember(s, at, known) // A state of another type can still be read as JSON.
	snapshot := e.describe(s, &at.Header)
	snapshot.State, err = at.State.Public(s.SessionID)
	return snapshot, fault.Store(err)
}

func (e *Engine) loadHeader(ctx context.Context, s *session) (header journal.Header, err error) {
	pos := s.Len - 1
	if s.snapshot != "" {
		pos, err = journal.Position(s.snapshot, &s.View)
	}
	if err == nil {
		header, err = journal.Open(e.cfg.Store, s.key, &s.View).Header(ctx, pos)
	}
	return header, fault.Store(err)
}

// expired is the snapshot of a run whose worker died, as it will be settled.
func (e *Engine) expired(ctx context.Context, s *session, metadataOnly bool) (*wire.Snapshot, error) {
	head, err := e.loadHead(ctx, s)
	if err != nil {
		return nil, err
	}
	header := s.run.header(head, aix.SnapshotStatusExpired, expiredEnding(), head.Updated)
	snapshot := e.describe(s, &header)
	if !metadataOnly {
		snapshot.State, err = head.State.Public(s.SessionID)
	}
	return snapshot, fault.Store(err)
}

func (e *Engine) describe(s *session, h *journal.Header) *wire.Snapshot {
	snapshot := &wire.Snapshot{
		SnapshotID: h.ID, SessionID: s.SessionID, ParentID: h.ParentID, CreatedAt: h.Created, UpdatedAt: h.Updated,
		Status: h.Status, FinishReason: h.Reason, Error: fault.Decode(h.Failure),
	}
	if h.Status == aix.SnapshotStatusPending && s.holder.Run == h.ID {
		renewed := e.now().Add(min(s.Lease.Remaining-e.cfg.Lease, 0))
		snapshot.HeartbeatAt = &renewed
	}
	return snapshot
}

// Snapshots lists a session's snapshots in commit order, without their state.
func (e *Engine) Snapshots(ctx context.Context, sessionID string) ([]*wire.Snapshot, error) {
	key, err := e.locate(ctx, sessionID, "")
	if err != nil {
		return nil, err
	}
	s, err := e.read(ctx, key, query{})
	if err != nil {
		return nil, err
	}
	if s.Len == 0 || s.checkID(sessionID) != nil {
		return nil, sessionNotFound(sessionID)
	}
	headers, err := journal.Open(e.cfg.Store, key, &s.View).Headers(ctx)
	if err != nil {
		return nil, fault.Store(err)
	}
	all := make([]*wire.Snapshot, len(headers))
	for i := range headers {
		all[i] = e.describe(s, &headers[i])
	}
	// A pending record counts only until its run is settled or dead.
	all = slices.DeleteFunc(all, func(snapshot *wire.Snapshot) bool {
		return snapshot.Status == aix.SnapshotStatusPending && !e.isPending(s, snapshot.SnapshotID)
	})
	if s.run != nil && !e.isPending(s, s.run.ID) {
		expired, err := e.expired(ctx, s, true)
		return append(all, expired), err
	}
	return all, nil
}

// Wait implements wire.Endpoint.
func (e *Engine) Wait(ctx context.Context, req *aix.GetSnapshotRequest) (*wire.Snapshot, error) {
	if req.SnapshotID == "" {
		return nil, fault.New(fault.ErrInvalidID, "give the snapshotId to wait for")
	}
	key, err := e.locate(ctx, req.SessionID, req.SnapshotID)
	if err != nil {
		return nil, err
	}
	err = e.watchSession(ctx, key, &query{}, func(s *session) (progress, error) {
		if e.isPending(s, req.SnapshotID) {
			return keepWaiting, nil
		}
		return done, nil
	})
	if err != nil {
		return nil, err
	}
	return e.snapshot(ctx, key, req)
}
