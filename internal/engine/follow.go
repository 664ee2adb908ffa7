package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// errOrphaned means that a call is neither running nor finished.
var errOrphaned = errors.New("the call has no worker")

// follower reads the stream of a call that runs, or ran, on any instance.
type follower struct {
	engine *Engine
	key    store.Key
	call   call // Its print is empty if the input is not known.
	cursor wire.Cursor
	emit   wire.Emit
	greet  bool // It owes the event which says that the stream was found.

	running bool // It was seen running.
	len     int  // Of the log, when it was last seen.
	gap     bool // Some chunks are gone, so the rest would mislead.
	outcome *callRecord
}

// Follow implements wire.Endpoint.
func (e *Engine) Follow(ctx context.Context, streamID string, after wire.Cursor, emit wire.Emit) (*wire.Output, error) {
	notFound := fault.New(fault.ErrStreamNotFound, "stream %.80q was not found, or has expired", streamID)
	if _, ok := snapid.TagOf(streamID); !ok {
		return nil, notFound
	}
	key, err := e.locate(ctx, "", streamID)
	if err != nil {
		return nil, err
	}
	f := &follower{engine: e, key: key, call: call{id: streamID}, cursor: after, emit: emit, greet: emit != nil}
	output, err := f.follow(ctx)
	switch {
	case !errors.Is(err, errOrphaned):
		return output, err
	case f.running:
		return nil, fault.New(status.ErrUnavailable, "the turn's worker stopped before the turn was saved: send it again")
	}
	return nil, notFound
}

// join follows the first send with this invocation's key, in place of running.
func (inv *invocation) join() (*wire.Output, error) {
	f := &follower{engine: inv.engine, key: inv.key, call: *inv.call, cursor: inv.req.After}
	if inv.out.isListening() {
		f.emit = func(event wire.Event) error {
			inv.out.waitForRoom(inv.ctx, inv.ctx)
			inv.out.push(event)
			return context.Cause(inv.ctx)
		}
	}
	output, err := f.follow(inv.ctx)
	if err != nil {
		return nil, cmp.Or(inv.stopCause(), err)
	}
	return output, nil
}

func (f *follower) follow(ctx context.Context) (*wire.Output, error) {
	q := &query{callID: f.call.id}
	err := f.engine.watchSession(ctx, f.key, q, func(s *session) (progress, error) {
		next, err := f.advance(s, q.Epoch)
		if q.Epoch, q.After = 0, 0; f.emit != nil && !f.gap {
			q.Epoch, q.After = f.cursor.Attempt, f.cursor.Seq
		}
		return next, err
	})
	if err == nil {
		err = f.engine.confirm(ctx, f.key, f.call.id, f.outcome)
	}
	if err != nil {
		return nil, err
	}
	return f.engine.outputOf(ctx, f.key, f.outcome)
}

// advance takes in one reading of the session, which has the events of the epoch asked for.
func (f *follower) advance(s *session, asked int64) (progress, error) {
	if s.Len < f.len {
		return done, fault.New(fault.ErrSnapshotNotFound, "the session was deleted while its turn was running")
	}
	f.len = s.Len
	running := s.holder.Call == f.call.id
	epoch, print := s.Lease.Epoch, s.holder.Print
	if !running {
		if s.call == nil && !f.engine.isPending(s, f.call.id) {
			return done, errOrphaned
		}
		record := cmp.Or(s.call, &callRecord{})
		epoch, print = record.Epoch, record.Print
	}
	if f.call.print != "" && f.call.print != print {
		return done, fault.New(fault.ErrKeyReused, "this key was already used with another input: give each send its own key")
	}
	f.running = f.running || running
	if f.greet {
		f.greet = false
		if err := f.emit(wire.Event{}); err != nil {
			return done, err
		}
	}

	if f.emit != nil && epoch != 0 {
		if epoch != f.cursor.Attempt {
			f.cursor, f.gap = wire.Cursor{Attempt: epoch}, false
		}
		if !f.gap && epoch != asked {
			return readAgain, nil
		}
		if err := f.replay(s.Events); err != nil || s.More && !f.gap {
			return readAgain, err
		}
	}
	if running || f.engine.isPending(s, f.call.id) {
		return keepWaiting, nil
	}
	f.outcome = s.call
	return done, nil
}

func (f *follower) replay(events []store.Event) error {
	for _, event := range events {
		seq := event.Seq - strings.Count(event.Data, "\n")
		if f.gap = f.gap || seq > f.cursor.Seq; f.gap {
			return nil
		}
		for line := range strings.Lines(event.Data) {
			if seq++; seq <= f.cursor.Seq {
				continue
			}
			chunk, err := wire.DecodeChunk([]byte(line))
			if err != nil {
				return err
			}
			f.cursor.Seq = seq
			if err := f.emit(wire.Event{Chunk: chunk, Cursor: f.cursor, More: seq < event.Seq}); err != nil {
				return err
			}
		}
	}
	return nil
}
