package snapid

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"

	"github.com/google/uuid"
)

// tagStart is where the tag begins in an ID's text.
const tagStart = len("xxxxxxxx-xxxx-")

// Tag returns the tag of a session.
func Tag(sessionID string) string {
	sum := sha256.Sum256([]byte(sessionID))
	id := uuid.UUID(sum[:16])
	id[6] = id[6]&0x0f | 0x80 // Version 8.
	id[8] = id[8]&0x3f | 0x80 // The RFC 9562 variant.
	return id.String()[tagStart:]
}

// New returns a new ID in the session with this tag.
func New(tag string) string {
	var id uuid.UUID
	_, _ = rand.Read(id[:6]) // It never fails.
	return id.String()[:tagStart] + tag
}

// TagOf returns an ID's tag, or false if the text is not such an ID.
func TagOf(id string) (string, bool) {
	if len(id) != 36 || uuid.Validate(id) != nil || id[tagStart] != '8' || id != strings.ToLower(id) {
		return "", false
	}
	return id[tagStart:], true
}

// Short returns the part of a valid ID that differs within its session.
func Short(id string) string { return id[:tagStart-1] }

// Derive returns the ID that a name always has in the session with this tag.
func Derive(tag, name string) string {
	sum := sha256.Sum256([]byte(name))
	return uuid.UUID(sum[:16]).String()[:tagStart] + tag
}
