package engine

import (
	"cmp"
	"context"
	"errors"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// Abort implements wire.Endpoint.
func (e *Engine) Abort(ctx context.Context, req *wire.AbortRequest) (*aix.AgentAbortResponse, error) {
	key, q, err := e.locateAbort(ctx, req)
	if err != nil {
		return nil, err
	}
	s, err := e.read(ctx, key, q)
	if err != nil {
		return nil, err
	}
	target := abortTarget(s, q)
	switch {
	case target == "" && req.Key != "":
		return nil, fault.New(fault.ErrSnapshotNotFound, "no send with that key is running or has run")
	case target == "":
		return nil, sessionNotFound(req.SessionID)
	case s.run != nil && e.isPending(s, s.run.ID) && (target == s.run.ID || target == s.run.Turn):
		if err := e.abortRun(ctx, s); err != nil {
			return nil, err
		}
		target = s.run.ID
	case target == s.holder.Turn:
		return e.abortTurn(ctx, s)
	}
	return e.statusOf(ctx, key, target)
}

func (e *Engine) locateAbort(ctx context.Context, req *wire.AbortRequest) (key store.Key, q query, err error) {
	sessionID := req.SessionID
	if sessionID == "" && req.SnapshotID == "" {
		if req.Key == "" {
			return key, q, fault.New(fault.ErrInvalidID, "give the snapshotId or the sessionId to abort")
		}
		sessionID = wire.SessionOf(req.Key)
	}
	if key, err = e.locate(ctx, sessionID, req.SnapshotID); err != nil {
		return key, q, err
	}
	if req.Key != "" { // Then a snapshot ID only leads to the session.
		return key, query{callID: snapid.Derive(key.Tag, req.Key)}, wire.CheckID("key", req.Key)
	}
	return key, query{snapshotID: req.SnapshotID}, nil
}

// abortTarget returns the snapshot that is meant, which may be only reserved so far.
func abortTarget(s *session, q query) string {
	switch {
	case q.snapshotID != "":
		return q.snapshotID
	case q.callID == "" && s.run != nil:
		return s.run.ID
	case q.callID == "":
		return cmp.Or(s.holder.Turn, journal.HeadID(&s.View))
	case s.call != nil:
		return s.call.SnapshotID
	case s.holder.Call == q.callID:
		return s.holder.Turn
	}
	return ""
}

// abortRun gives a live worker a moment to settle its run, with the end of its
// stream and the work that its handler returns. Then it does that by force.
func (e *Engine) abortRun(ctx context.Context, s *session) error {
	id := s.run.ID
	if s.holder.Run == id {
		patience, cancel := context.WithTimeout(ctx, 2*grace)
		_ = e.stopHolder(patience, s) // Whatever went wrong, force comes next.
		cancel()
	}
	for {
		s, err := e.read(ctx, s.key, query{})
		if err != nil || !e.isPending(s, id) {
			return err
		}
		if err := e.forceAbort(ctx, s); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// forceAbort is one write, which fences the worker and settles the snapshot.
func (e *Engine) forceAbort(ctx context.Context, s *session) error {
	head, err := e.loadHead(ctx, s)
	if err != nil {
		return err
	}
	change := e.appending(s.SessionID, s.Len)
	change.Force = true
	s.run.settle(&change, head, aix.SnapshotStatusAborted, ending{reason: aix.AgentFinishReasonAborted, err: stopRequested()}, e.now())
	if err := e.cfg.Store.Commit(ctx, s.key, change); err != nil {
		return fault.Store(err)
	}
	e.unschedule(s.key, s.run)
	return nil
}

// stopHolder asks the lease's holder to stop, and waits until its lease has ended.
func (e *Engine) stopHolder(ctx context.Context, s *session) error {
	if err := e.cfg.Store.Stop(ctx, s.key, s.Lease.Epoch); err != nil {
		return fault.Store(err)
	}
	return e.watchSession(ctx, s.key, &query{}, func(now *session) (progress, error) {
		if now.Lease.Epoch == s.Lease.Epoch {
			return keepWaiting, nil
		}
		return done, nil
	})
}

// abortTurn asks a foreground turn to stop, and waits for it. Its own instance
// ends it, so that the work it returns is saved and its caller is told.
func (e *Engine) abortTurn(ctx context.Context, s *session) (*aix.AgentAbortResponse, error) {
	if err := e.stopHolder(ctx, s); err != nil {
		return nil, err
	}
	response, err := e.statusOf(ctx, s.key, s.holder.Turn)
	if errors.Is(err, fault.ErrSnapshotNotFound) { // It rolled back.
		return &aix.AgentAbortResponse{SnapshotID: s.holder.Turn, Status: aix.SnapshotStatusAborted}, nil
	}
	return response, err
}

func (e *Engine) statusOf(ctx context.Context, key store.Key, snapshotID string) (*aix.AgentAbortResponse, error) {
	snapshot, err := e.snapshot(ctx, key, &aix.GetSnapshotRequest{SnapshotID: snapshotID, MetadataOnly: true})
	if err != nil {
		return nil, err
	}
	return &aix.AgentAbortResponse{SnapshotID: snapshotID, Status: snapshot.Status}, nil
}
