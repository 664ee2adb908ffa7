package chat

import (
	"bytes"
	"encoding/json"

	"github.com/turnloop-go/turnloop/internal/exact"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

const savedVersion = 1

// saved is the JSON of a position.
type saved struct {
	Version    int             `json:"version"`
	SessionID  string          `json:"sessionId,omitempty"`
	SnapshotID string          `json:"snapshotId,omitempty"` // Only if the chat continues it.
	State      json.RawMessage `json:"state,omitempty"`
}

// Save returns the chat as JSON, for [WithSaved] in this or another process.
// Without a store that is the whole conversation; with one, only its IDs.
func (c *Chat[S]) Save() (data []byte, err error) {
	if c.invalid != nil {
		return nil, c.invalid
	}
	init := c.position().init()
	s := saved{Version: savedVersion, SessionID: init.SessionID, SnapshotID: init.SnapshotID}
	if init.State != nil {
		if s.State, err = json.Marshal(init.State); err != nil {
			return nil, err
		}
	}
	return json.Marshal(s)
}

// WithSaved goes on from what [Chat.Save] returned.
func WithSaved(data []byte) Option {
	at, err := restore(bytes.TrimPrefix(data, []byte("\uFEFF")))
	return func(c *config) {
		c.fail(err)
		c.at = at
	}
}

func restore(data []byte) (at position, err error) {
	var s saved
	err = exact.UnmarshalStrict(data, &s)
	switch {
	case s.Version > savedVersion:
		return at, fault.New(store.ErrNewerFormat, "the saved chat has format version %d, and this build reads up to %d: upgrade turnloop", s.Version, savedVersion)
	case err != nil:
		return at, fault.New(ErrInvalidInput, "the saved chat is malformed: %.200v", err)
	case s.Version < 1:
		return at, fault.New(ErrInvalidInput, "this is no saved chat: it has no version")
	case s.State == nil:
		return position{sessionID: s.SessionID, snapshotID: s.SnapshotID, pinned: s.SnapshotID != ""}, nil
	}
	at.held, err = wire.DecodeState(s.State)
	at.sessionID = at.held.SessionID
	return at, err
}
