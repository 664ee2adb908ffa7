package wire

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/turnloop-go/turnloop/internal/fault"
)

// Headers that turnloop adds to Genkit's protocol. Other clients and servers ignore them.
const (
	// HeaderStatus is the Genkit status name of a plain-text error response.
	HeaderStatus = "Turnloop-Status"
	// HeaderReason is that error's reason, if it has one.
	HeaderReason = "Turnloop-Reason"
	// HeaderBusy is a request's [Busy] policy.
	HeaderBusy = "Turnloop-Busy"
	// HeaderFeatures is a comma-separated list of what the agent promises, on every response.
	HeaderFeatures = "Turnloop-Features"
	// HeaderKeepAlive is the longest silence in the server's streams, in milliseconds.
	HeaderKeepAlive = "Turnloop-Keep-Alive"
	// HeaderKey is a send's key.
	HeaderKey = "Idempotency-Key"
	// HeaderAfter is the [Cursor] of the last chunk that the caller has.
	HeaderAfter = "Turnloop-After"
)

// HeaderStreamID is Genkit's. A response names its stream with it, and a request
// that has it follows that stream instead of running a turn.
const HeaderStreamID = "X-Genkit-Stream-Id"

const (
	// FeatureSerial says that the agent runs a session's turns one at a time.
	FeatureSerial = "serial"
	// FeatureKeys says that a send with a key commits once, and outlives its connection.
	FeatureKeys = "keys"
)

// String is the cursor as [HeaderAfter] has it.
func (c Cursor) String() string { return fmt.Sprintf("%d:%d", c.Attempt, c.Seq) }

// ParseCursor is the reverse of [Cursor.String]. Empty text is a stream's start.
func ParseCursor(text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	before, after, _ := strings.Cut(text, ":")
	attempt, attemptErr := strconv.ParseUint(before, 10, 63)
	seq, seqErr := strconv.ParseUint(after, 10, 31)
	if attemptErr != nil || seqErr != nil {
		return Cursor{}, fault.New(fault.ErrInvalidInput, "invalid %s header %.60q: give a frame's attempt and seq, as in 1:42", HeaderAfter, text)
	}
	return Cursor{Attempt: int64(attempt), Seq: int(seq)}, nil
}

// Covers reports that a caller at c already has the chunk at other.
func (c Cursor) Covers(other Cursor) bool {
	return other.Attempt != 0 && other.Attempt == c.Attempt && other.Seq <= c.Seq
}
