package localstore

import (
	"time"

	"github.com/turnloop-go/turnloop/store"
)

// Backend keeps the lasting part of sessions. Calls for one key never overlap;
// calls for different keys do.
type Backend interface {
	// Load returns the session's log header, and a value for each mark: "" if it
	// is absent or has expired by now.
	Load(key store.Key, marks []string, now time.Time) (Header, []string, error)

	// Records returns a new slice of the records in a non-empty range within the log.
	Records(key store.Key, from, to int) ([]string, error)

	// Save atomically applies the change's Records, SessionID, Head and Marks,
	// which the caller has checked. It also purges some expired marks, of any session.
	Save(key store.Key, change store.Change, now time.Time) error
}

// Header describes a session's log. It is zero until the log has records.
type Header struct {
	SessionID string
	Head      string
	Len       int
}
