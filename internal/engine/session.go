package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/store"
)

// The names of a session's marks, beside the journal's. They are stored: never change one.
const (
	runMark     = "run"        // The detached run that has not settled: a run.
	inputsMark  = "run/inputs" // Its inputs, if it may be taken over.
	callPrefix  = "k/"         // A keyed send or a stream, by its ID: a callRecord.
	claimPrefix = "c/"         // An answered interrupt.
	stepPrefix  = "p/"         // A step's result.
)

// catchUp is how many records come with the lease. An instance that is further
// behind reads the rest separately.
const catchUp = 8

// label is what a lease's holder is doing.
type label struct {
	Turn  string `json:"turn,omitempty"` // The snapshot ID that its turn has reserved.
	Run   string `json:"run,omitempty"`
	Call  string `json:"call,omitempty"`
	Print string `json:"print,omitempty"` // The fingerprint of the call's input.
}

// query asks for a session's state, and the marks that the engine knows.
type query struct {
	store.Query
	snapshotID string
	callID     string
}

// since asks for the records that a cached point lacks.
func (q query) since(known *journal.Point) query {
	q.Newest = catchUp
	if known != nil {
		q.Since = known.Pos + 1
	}
	return q
}

func (q query) build() store.Query {
	q.Marks = append(make([]string, 0, 3), runMark)
	if q.snapshotID != "" {
		q.Marks = append(q.Marks, journal.Mark(q.snapshotID))
	}
	if q.callID != "" {
		q.Marks = append(q.Marks, callPrefix+q.callID)
	}
	return q.Query
}

// session is the answer to a query.
type session struct {
	store.View
	key      store.Key
	holder   label       // Of another's lease.
	run      *run        // Nil if every run has settled.
	snapshot string      // The mark of the snapshot that was asked for; "" if there is none.
	call     *callRecord // Nil if that call has no result yet.
	scanned  bool        // Loading it took more than this answer held.
}

func (q query) parse(key store.Key, view store.View, err error) (*session, error) {
	if err != nil {
		return nil, fault.Store(err)
	}
	s := &session{View: view, key: key}
	marks := view.Marks
	err = decodeMark(marks[0], &s.run)
	if q.snapshotID != "" {
		s.snapshot = marks[1]
	}
	if q.callID != "" {
		err = errors.Join(err, decodeMark(marks[len(marks)-1], &s.call))
		if s.call != nil {
			s.call.stored = marks[len(marks)-1]
		}
	}
	if !view.Granted {
		err = errors.Join(err, decodeMark(view.Lease.Label, &s.holder))
	}
	return s, err
}

func (e *Engine) read(ctx context.Context, key store.Key, q query) (*session, error) {
	view, err := e.cfg.Store.Read(ctx, key, q.build())
	return q.parse(key, view, err)
}

func (e *Engine) readMarks(ctx context.Context, key store.Key, names ...string) ([]string, error) {
	view, err := e.cfg.Store.Read(ctx, key, store.Query{Marks: names})
	return view.Marks, fault.Store(err)
}

// load returns the snapshot that the query named, or else the head.
func (e *Engine) load(ctx context.Context, s *session, known *journal.Point) (p *journal.Point, err error) {
	log := journal.Open(e.cfg.Store, s.key, &s.View)
	if s.snapshot == "" {
		p, err = log.Head(ctx, known)
	} else if pos, bad := journal.Position(s.snapshot, &s.View); bad != nil {
		err = bad
	} else {
		p, err = log.Load(ctx, pos, known)
	}
	s.scanned = log.Scanned()
	return p, fault.Store(err)
}

// loadHead returns the head, whatever the query named.
func (e *Engine) loadHead(ctx context.Context, s *session) (*journal.Point, error) {
	head := *s
	head.snapshot = ""
	return e.load(ctx, &head, e.cache.Get(s.key))
}

// appending starts a change that adds records to a log of this length.
func (e *Engine) appending(sessionID string, length int) store.Change {
	return store.Change{At: length, SessionID: sessionID, IdleTTL: e.cfg.IdleTTL}
}

// checkID catches two session IDs that share a tag, which takes a 74-bit collision.
func (s *session) checkID(sessionID string) error {
	if sessionID != "" && s.SessionID != "" && s.SessionID != sessionID {
		return fault.New(fault.ErrInvalidID, "the session ID %q collides with another one: choose a different ID", sessionID)
	}
	return nil
}

// isOutage reports that the store is unreachable, and answered less than a lease ago.
func (e *Engine) isOutage(err error, answered time.Time) bool {
	return errors.Is(err, store.ErrUnavailable) && time.Since(answered) < e.cfg.Lease
}

func decodeMark[T any](value string, into *T) error {
	if value == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(value), into); err != nil {
		return fault.Store(fmt.Errorf("%w: %w", store.ErrCorrupt, err))
	}
	return nil
}

func encodeMark[T label | run | callRecord](value T) string {
	data, _ := json.Marshal(value) // These types always encode.
	return string(data)
}
