package wire

import (
	"context"
	"encoding/json"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
)

// Sessions is what an agent does for the owner of its sessions, beside running turns.
type Sessions interface {
	// List returns a page of the caller's sessions, the most recently changed first.
	List(ctx context.Context, req *ListRequest) (*SessionPage, error)
	// Update changes what the request gives, if anything, and describes the session.
	Update(ctx context.Context, req *UpdateRequest) (*SessionInfo, error)
	// Delete removes a session.
	Delete(ctx context.Context, req *DeleteRequest) error
	// Messages reads a part of a history. Each message has its ID in its metadata.
	Messages(ctx context.Context, req *MessagesRequest) (*MessagePage, error)
	// Watch emits a start, the chunks and an end for each turn. A start that follows
	// no end replaces the turn before it.
	Watch(ctx context.Context, req *WatchRequest, emit Emit) error
}

// SessionsOf returns an endpoint's [Sessions], or nil if it has none.
func SessionsOf(e Endpoint) Sessions {
	if owner, ok := e.(interface{ Sessions() Sessions }); ok {
		return owner.Sessions()
	}
	return nil
}

// ListRequest selects sessions.
type ListRequest struct {
	Status string `json:"status,omitempty"` // Empty for any.
	Limit  int    `json:"limit,omitempty"`  // Zero for the default.
	After  string `json:"after,omitempty"`  // The Next of the page before.
}

// SessionPage is a part of a list. Next is empty after the last one.
type SessionPage struct {
	Sessions []SessionInfo `json:"sessions"`
	Next     string        `json:"next,omitempty"`
}

// SessionInfo describes a session.
type SessionInfo struct {
	SessionID string          `json:"sessionId"`
	Title     string          `json:"title"`
	Metadata  json.RawMessage `json:"metadata,omitempty"`
	Status    string          `json:"status"` // idle, running, waiting or failed.
	UpdatedAt time.Time       `json:"updatedAt,omitzero"`

	Opening string `json:"-"` // The longer start of a message that Title is cut from; empty if the title was set.
}

// UpdateRequest changes a session's title, its metadata, or both.
type UpdateRequest struct {
	SessionID string          `json:"sessionId"`
	Title     *string         `json:"title,omitempty"`    // An empty one brings back the default.
	Metadata  json.RawMessage `json:"metadata,omitempty"` // An object, or null to remove it.
}

// DeleteRequest names the session to remove.
type DeleteRequest struct {
	SessionID string `json:"sessionId"`
}

// MessagesRequest asks for the last messages of a snapshot, or of a session's head.
type MessagesRequest struct {
	SessionID  string `json:"sessionId,omitempty"`
	SnapshotID string `json:"snapshotId,omitempty"`
	// The page ends just before the message with the ID Before, or with the one with the ID Through.
	Before  string `json:"before,omitempty"`
	Through string `json:"through,omitempty"`
	Limit   int    `json:"limit,omitempty"` // Zero for all.
}

// MessagePage is a snapshot whose state has only some of its messages, and no artifacts.
type MessagePage struct {
	Snapshot
	// Earlier is the Before of the page that precedes this one; empty if there is none.
	Earlier string `json:"earlier,omitempty"`
}

// WatchRequest asks for a session's turns.
type WatchRequest struct {
	SessionID string `json:"sessionId"`
	// After is the last snapshot that the caller has. If it is empty, the watch
	// starts with the session's first turn, or under Once with the running one.
	After string `json:"after,omitempty"`
	// Once ends the watch when no turn is running, or one has ended.
	Once bool `json:"once,omitempty"`
}

// TurnStart opens a turn's stream. It has only TurnID if the turn was not announced and is not saved yet.
type TurnStart struct {
	// TurnID is the ID that the turn's snapshot will have.
	TurnID string `json:"turnId"`
	// The turn continues the messages of the snapshot From, through the one with
	// the ID After. Either is empty if there is none.
	From  string `json:"from,omitempty"`
	After string `json:"after,omitempty"`
	// InputID is the ID of the input's message.
	Input   *aix.AgentInput `json:"input,omitempty"`
	InputID string          `json:"inputId,omitempty"`
	// ReplyID is the ID of the first message that the turn adds after its input.
	ReplyID string `json:"replyId,omitempty"`

	// MayFill says that the turn is announced and has stored nothing yet, so a start with an input may follow.
	MayFill bool `json:"-"`
}

// Redo makes a send branch off at a message of the history.
type Redo struct {
	// MessageID is the user's message that the input's replaces. To regenerate, it
	// may also be any message of the reply, or empty for the last reply.
	MessageID string `json:"messageId,omitempty"`
	// Regenerate has the message answered again. The input must be empty.
	Regenerate bool `json:"regenerate,omitempty"`
	// IfChanged makes an edit that changes nothing a regeneration, for protocols that have no word for either.
	IfChanged bool `json:"-"`
	// KeepAnswers refuses an edit that would drop an answered interrupt. It is for
	// a request to regenerate that only looks like an edit.
	KeepAnswers bool `json:"-"`
}
