package engine

import (
	"context"
	"encoding/json"
	"errors"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

const sweepBatch = 64

func (e *Engine) worklist() store.Worklist {
	list, _ := e.cfg.Store.(store.Worklist) // The runtime checks that a store for takeovers is one.
	return list
}

func (e *Engine) canTakeOver(r *run) bool { return r.Recoverable && r.Takeovers < e.cfg.Takeovers }

// unschedule may fail: a sweep removes what is left.
func (e *Engine) unschedule(key store.Key, r *run) {
	if r.Recoverable && e.worklist() != nil {
		_ = e.worklist().Unschedule(e.closed, store.Job{Key: key, SnapshotID: r.ID})
	}
}

// sweep looks for runs whose worker died, until the engine shuts down.
func (e *Engine) sweep() {
	ctx := e.draining
	for delay := e.pollEvery(); ; {
		if _, err := e.sleep(ctx, ctx, nil, delay); err != nil {
			return
		}
		jobs, err := e.worklist().Due(ctx, e.cfg.Name, sweepBatch, e.cfg.Lease/2)
		for _, job := range jobs {
			err = errors.Join(err, e.check(ctx, job))
		}
		if err != nil && ctx.Err() == nil {
			e.Logger().Warn("could not check for detached runs to take over", "error", err.Error())
		}
		if delay = e.pollEvery(); len(jobs) >= sweepBatch && err == nil {
			delay = 0
		}
	}
}

func (e *Engine) check(ctx context.Context, job store.Job) error {
	s, err := e.read(ctx, job.Key, query{snapshotID: job.SnapshotID})
	switch {
	case err != nil:
		return err
	case s.run == nil || s.run.ID != job.SnapshotID:
		if s.snapshot == "" && s.Lease.Epoch != 0 {
			return nil // Its pending snapshot may be on its way.
		}
		return e.worklist().Unschedule(ctx, job)
	case s.Lease.Epoch != 0 && s.Lease.Remaining < e.cfg.Lease/2: // Its worker has missed a renewal.
		return e.worklist().Schedule(ctx, job, s.Lease.Remaining)
	case s.Lease.Epoch != 0:
		return nil
	}
	l := e.newLease(job.Key)
	s, err = l.bid(ctx, store.Bid{}, query{}.since(e.cache.Get(job.Key)))
	if err != nil || !s.Granted || s.run == nil {
		l.release() // If sends are waiting, the first of them adopts the run.
		return err
	}
	return e.adopt(ctx, l, s, false)
}

// adopt deals with the unsettled run that a new holder of the lease finds: it
// takes the run over if it may, and else settles it. The lease is used up.
func (e *Engine) adopt(ctx context.Context, l *lease, s *session, abort bool) error {
	head, err := e.loadHead(ctx, s)
	if err != nil {
		l.release()
		return err
	}
	if !abort && e.canTakeOver(s.run) {
		err = e.takeOver(ctx, l, s, head)
	} else {
		status, end := aix.SnapshotStatusExpired, expiredEnding()
		if e.canTakeOver(s.run) {
			status, end = aix.SnapshotStatusAborted, ending{reason: aix.AgentFinishReasonAborted, err: stopRequested()}
		}
		change := e.appending(s.SessionID, s.Len)
		change.Release = true
		s.run.settle(&change, head, status, end, head.Updated)
		if err = l.commit(ctx, change); err == nil {
			e.unschedule(s.key, s.run)
		}
	}
	if err != nil {
		l.release()
	}
	if errors.Is(err, store.ErrLeaseLost) {
		return nil // An abort came first, and has settled it.
	}
	return err
}

// takeOver goes on with a run's saved inputs. Nothing of the first caller's
// context was stored, so the run has its owner and no credentials.
func (e *Engine) takeOver(ctx context.Context, l *lease, s *session, head *journal.Point) error {
	r := s.run
	inbox, err := e.savedInputs(ctx, s)
	if err != nil {
		return err
	}
	inv := &invocation{engine: e, req: &wire.Request{}, key: s.key, inbox: inbox, out: newOutbox(false), sessionID: s.SessionID, at: head, lease: l, run: r}
	if head.ID != r.ID {
		inv.last = ending{reason: head.Reason, savedAs: head.ID}
		if failure := fault.Decode(head.Failure); failure != nil {
			inv.last.err = failure
		}
	}
	r.Takeovers++
	var change store.Change
	r.write(&change)
	inv.rememberStream(&change, r, callRecord{})
	if err := l.commit(ctx, change); err != nil {
		return err
	}
	e.metrics.count(e.metrics.takeovers)
	e.Logger().Info("took over a detached run", "session", s.SessionID, "snapshot", r.ID, "takeovers", r.Takeovers)

	started := make(chan error, 1)
	go e.traceInvocation(context.Background(), inv.req, func(ctx context.Context) (*wire.Output, error) { //nolint:errcheck // The snapshot has the outcome.
		err := inv.bind(ctx)
		if err != nil {
			inv.handOver()
		}
		if started <- err; err != nil {
			return nil, err
		}
		l.keep(inv.stop)
		inv.record()
		go inv.work(inv.resume)
		return inv.serve(ctx, nil)
	})
	return <-started
}

// resume is begin for a run that was taken over.
func (inv *invocation) resume() bool {
	proceed := inv.begin()
	if err := inv.engine.cfg.Kind.Check(inv.at.State.Custom); proceed && err != nil {
		inv.stop(err)
		return false
	}
	return proceed
}

func (e *Engine) savedInputs(ctx context.Context, s *session) (*Inbox, error) {
	marks, err := e.readMarks(ctx, s.key, inputsMark)
	if err != nil {
		return nil, err
	}
	var saved []json.RawMessage
	if err := decodeMark(marks[0], &saved); err != nil {
		return nil, err
	}
	inbox := NewInbox()
	defer inbox.Close()
	for _, data := range saved[min(max(s.run.Done, 0), len(saved)):] {
		in, err := wire.DecodeInput(data)
		if err != nil {
			return nil, err
		}
		inbox.inputs = append(inbox.inputs, in)
	}
	return inbox, nil
}
