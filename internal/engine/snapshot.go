package engine

import (
	"cmp"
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
	known := e.cache.Get(key)
	s, at, err := e.find(ctx, key, req, known)
	if err != nil {
		return nil, err
	}
	if at.Pos >= 0 {
		_ = e.remember(s, at, known) // A state of another type can still be read as JSON.
	}
	snapshot := e.describe(s, &at.Header)
	if !req.MetadataOnly && at.Status != aix.SnapshotStatusPending {
		snapshot.State, err = at.State.Public(s.SessionID)
	}
	return snapshot, fault.Store(err)
}

// find returns the snapshot that a request names. It has no position unless it
// is a record that was loaded with its state.
func (e *Engine) find(ctx context.Context, key store.Key, req *aix.GetSnapshotRequest, known *journal.Point) (*session, *journal.Point, error) {
	q := query{snapshotID: req.SnapshotID}
	if !req.MetadataOnly {
		q = q.since(known)
	}
	s, err := e.read(ctx, key, q)
	switch {
	case err != nil:
		return nil, nil, err
	case req.SnapshotID != "" && s.snapshot == "":
		return nil, nil, snapshotNotFound(req.SnapshotID)
	case s.Len == 0 || s.checkID(req.SessionID) != nil:
		return nil, nil, sessionNotFound(req.SessionID)
	}

	at := &journal.Point{Pos: -1}
	switch id := cmp.Or(req.SnapshotID, journal.HeadID(&s.View)); {
	case e.isExpired(s) && s.run.ID == id:
		at, err = e.expired(ctx, s)
	case req.MetadataOnly || e.isPending(s, id):
		at.Header, err = e.loadHeader(ctx, s)
	default:
		at, err = e.load(ctx, s, known)
	}
	return s, at, err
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

// isExpired reports that the session has a run whose worker died for good.
func (e *Engine) isExpired(s *session) bool { return s.run != nil && !e.isPending(s, s.run.ID) }

// expired is the snapshot of a run whose worker died, as it will be settled.
func (e *Engine) expired(ctx context.Context, s *session) (*journal.Point, error) {
	head, err := e.loadHead(ctx, s)
	if err != nil {
		return nil, err
	}
	return s.run.expiredAfter(head), nil
}

func (r *run) expiredAfter(head *journal.Point) *journal.Point {
	at := journal.Origin(head.State)
	at.Header = r.header(head, aix.SnapshotStatusExpired, expiredEnding(), head.Updated)
	return at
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
	s, headers, err := e.headers(ctx, key, sessionID)
	if err != nil {
		return nil, err
	}
	all := make([]*wire.Snapshot, len(headers))
	for i := range headers {
		all[i] = e.describe(s, &headers[i])
	}
	return all, nil
}

func (e *Engine) headers(ctx context.Context, key store.Key, sessionID string) (*session, []journal.Header, error) {
	s, err := e.readExisting(ctx, key, sessionID)
	if err != nil {
		return nil, nil, err
	}
	headers, err := journal.Open(e.cfg.Store, key, &s.View).Headers(ctx)
	if err != nil {
		return nil, nil, fault.Store(err)
	}
	// A pending record counts only until its run is settled or dead.
	headers = slices.DeleteFunc(headers, func(h journal.Header) bool {
		return h.Status == aix.SnapshotStatusPending && !e.isPending(s, h.ID)
	})
	if e.isExpired(s) {
		expired, err := e.expired(ctx, s)
		if err != nil {
			return nil, nil, err
		}
		headers = append(headers, expired.Header)
	}
	return s, headers, nil
}

func (e *Engine) readExisting(ctx context.Context, key store.Key, sessionID string) (*session, error) {
	s, err := e.read(ctx, key, query{})
	if err == nil && (s.Len == 0 || s.checkID(sessionID) != nil) {
		return nil, sessionNotFound(sessionID)
	}
	return s, err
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
