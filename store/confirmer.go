package store

import "context"

// Confirmer is a [Store] in which a write can be read before it is as durable as
// a successful Commit promises, as when that waits for replicas.
type Confirmer interface {
	// Confirm returns once the mark, which must still have this value, is that
	// durable. Otherwise it is [ErrUnavailable].
	Confirm(ctx context.Context, key Key, mark Mark) error
}
