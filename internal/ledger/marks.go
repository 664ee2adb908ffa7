package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/store"
)

// The names of a session's marks, beside the journal's. These names and the JSON
// names in this package are stored: never change one.
const (
	runMark        = "run"        // The detached run that has not settled: a Run.
	inputsMark     = "run/inputs" // Its inputs, if it may be taken over.
	receiptPrefix  = "k/"         // A Receipt, by its stream's ID.
	claimPrefix    = "c/"         // An answered interrupt.
	decisionPrefix = "a/"         // Who answered it, how and when: a Claim.
	stepPrefix     = "p/"         // A step's result.
)

// Label says what the holder of a session's lease is doing.
type Label struct {
	Turn     string `json:"turn,omitempty"`     // The snapshot ID that its turn has reserved.
	Run      string `json:"run,omitempty"`      // Its detached run, if it has one.
	StreamID string `json:"call,omitempty"`     // Set if others can follow its chunks.
	Digest   string `json:"print,omitempty"`    // Of a keyed send's key and input.
	Post     bool   `json:"post,omitempty"`     // Its turn is a post's.
	Announce bool   `json:"announce,omitempty"` // Its turn's stream will begin with the input.
}

// Encode returns the label's stored form.
func (l Label) Encode() string { return encode(l) }

// ClaimMark names the mark which says that a tool request was answered. The
// snapshot is the one that first held the request. The mark's value is the ID of
// the turn that answered.
func ClaimMark(snapshotID, request string) string {
	sum := sha256.Sum256([]byte(request))
	return claimPrefix + snapid.Short(snapshotID) + "/" + hex.EncodeToString(sum[:12])
}

// StepMark names the mark that holds a step's result.
func StepMark(key string) string { return stepPrefix + key }

// decode leaves into as it is if the mark is absent.
func decode[T any](value string, into *T) error {
	if value == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(value), into); err != nil {
		return fault.Store(fmt.Errorf("%w: %w", store.ErrCorrupt, err))
	}
	return nil
}

func encode[T Label | Run | Receipt | Claim](value T) string {
	data, _ := json.Marshal(value) // These types always encode.
	return string(data)
}
