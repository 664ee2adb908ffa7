package store

import (
	"context"
	"time"
)

// Worklist is a [Store] that remembers which detached runs may need another
// instance to take them over. It is an index beside the sessions: an entry is a
// reason to look at a session, and may be stale.
type Worklist interface {
	// Schedule adds a job, or moves it, to be due after the delay.
	Schedule(ctx context.Context, job Job, delay time.Duration) error
	// Unschedule removes a job, if it is there.
	Unschedule(ctx context.Context, job Job) error
	// Due returns about limit of an agent's due jobs at most, and postpones
	// each, so that the instances that ask at once get different ones.
	Due(ctx context.Context, agent string, limit int, postpone time.Duration) ([]Job, error)
}

// Job is a detached run.
type Job struct {
	Key        Key
	SnapshotID string
}
