package fault

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/exact"
)

// reasonDetail is the key of a Failure's Reason among the details on the wire.
const reasonDetail = "reason"

// Failure is an error that can be stored and sent. In the process that made it,
// it still wraps its cause. Its JSON is that of Genkit's status.Error.
type Failure struct {
	Status  status.Name
	Reason  string // Names one of our sentinels, or is empty.
	Message string
	Public  string // What any caller may be told instead of Message; empty if nothing.
	Details map[string]any

	cause error
}

// Of converts an error. It returns nil for nil.
func Of(err error) *Failure {
	if err == nil {
		return nil
	}
	if f, ok := err.(*Failure); ok { //nolint:errorlint // A wrapped one has more text.
		return f
	}
	f := &Failure{Status: status.Of(err), Reason: reasonOf(err), Message: err.Error(), cause: err}
	if f.Status == status.OK {
		f.Status = status.Internal
	}
	if text, public := status.PublicMessage(err); public {
		f.Public = text
	}
	var known *status.Error
	if errors.As(err, &known) && known != nil && len(known.Details) > 0 {
		tree, _ := exact.Tree(known.Details) // Details that JSON cannot hold are left out.
		f.Details, _ = tree.(map[string]any)
		delete(f.Details, "stack")
	}
	return f
}

// Caused is like [New], and keeps the cause's text from the public.
func Caused(sentinel *status.Sentinel, cause error, public string) error {
	return &Failure{
		Status:  sentinel.Status(),
		Reason:  reasonOf(sentinel),
		Message: fmt.Sprintf("%s: %v", public, cause),
		Public:  public,
		cause:   cause,
	}
}

func (f *Failure) Error() string { return f.Message }

// Unwrap gives Genkit's functions a status.Error to read, and errors.Is the
// sentinel and the cause.
func (f *Failure) Unwrap() []error {
	errs := []error{
		&status.Error{Status: f.Status, Message: cmp.Or(f.Public, f.Message), Public: f.Public != "", Details: f.Details},
		sentinelOf(f.Reason, f.Status),
	}
	if f.cause != nil {
		errs = append(errs, f.cause)
	}
	return errs
}

type wireFailure struct {
	Status  status.Name    `json:"status"`
	Message string         `json:"message"`
	Details map[string]any `json:"details,omitempty"`
}

// MarshalJSON writes the full message. Redact a Failure before it leaves over HTTP.
func (f *Failure) MarshalJSON() ([]byte, error) {
	w := wireFailure{Status: f.Status, Message: f.Message, Details: f.Details}
	if f.Reason != "" {
		w.Details = map[string]any{reasonDetail: f.Reason}
		maps.Copy(w.Details, f.Details)
	}
	return json.Marshal(w)
}

// UnmarshalJSON reads another server's error, whose text is not ours to publish.
func (f *Failure) UnmarshalJSON(data []byte) error {
	var w wireFailure
	err := exact.Unmarshal(data, &w)
	*f = Failure{Status: cmp.Or(w.Status, status.Unknown), Message: w.Message, Details: w.Details}
	f.Reason, _ = w.Details[reasonDetail].(string)
	return err
}

type storedFailure struct {
	Status  status.Name    `json:"status"`
	Reason  string         `json:"reason,omitempty"`
	Message string         `json:"message"`
	Public  string         `json:"public,omitempty"`
	Details map[string]any `json:"details,omitempty"`
}

// Encode returns the stored form, which is empty for nil.
func (f *Failure) Encode() string {
	if f == nil {
		return ""
	}
	data, _ := json.Marshal(storedFailure{f.Status, f.Reason, f.Message, f.Public, f.Details}) // The details came from JSON.
	return string(data)
}

// Decode is the reverse of [Failure.Encode].
func Decode(stored string) *Failure {
	if stored == "" {
		return nil
	}
	var s storedFailure
	if err := exact.Unmarshal([]byte(stored), &s); err != nil {
		return &Failure{Status: status.Unknown, Message: stored}
	}
	return &Failure{Status: s.Status, Reason: s.Reason, Message: s.Message, Public: s.Public, Details: s.Details}
}
