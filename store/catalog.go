package store

import (
	"context"
	"time"
)

// Catalog is a [Store] whose sessions can be listed and deleted, and which
// honours [Change.IdleTTL].
type Catalog interface {
	Store

	// Sessions returns a page of the sessions that have records, the most recently
	// changed first. Next continues it, and is empty after the last page; any page
	// may be short or empty. A session that changes meanwhile may be skipped.
	Sessions(ctx context.Context, query SessionQuery) (page []Session, next string, err error)

	// Delete removes all of a session, even a damaged one, and reports whether
	// there was any. It revokes the lease, and wakes whoever waits or follows.
	Delete(ctx context.Context, key Key) (existed bool, err error)
}

// SessionQuery selects sessions.
type SessionQuery struct {
	Agent string  // Empty for every agent.
	Owner *string // Nil for every owner; the empty string is no owner.
	Limit int     // Of the page; at least 1.
	After string  // What the page before gave as next.
}

// Selects reports whether a session is one of those that the query asks for.
func (q SessionQuery) Selects(key Key) bool {
	return (q.Agent == "" || q.Agent == key.Agent) && (q.Owner == nil || *q.Owner == key.Owner)
}

// Session is an entry of a [Catalog].
type Session struct {
	Key       Key
	SessionID string
	Len       int       // How many records it has.
	UpdatedAt time.Time // When the last of them was committed.
	Busy      bool      // It has a live lease.
}
