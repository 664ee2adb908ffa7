package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// call is a keyed send. While it runs, its lease's label names it; from its
// commit on, a mark does. A crash in between leaves neither, so it may run again.
type call struct {
	id    string // Also the ID of its stream.
	print string // A digest of its key and input.
}

func newCall(req *wire.Request) (*call, error) {
	if err := wire.CheckID("key", req.Key); err != nil {
		return nil, err
	}
	in, err := wire.CopyInput(req.Input)
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	digest.Write(codec.AppendString(nil, req.Key))
	if err := json.NewEncoder(digest).Encode(in); err != nil {
		return nil, err
	}
	return &call{id: req.StreamID(), print: hex.EncodeToString(digest.Sum(nil)[:12])}, nil
}

// isIn reports that the session has, or is running, a send with this key.
func (c *call) isIn(s *session) bool { return c != nil && (s.call != nil || s.holder.Call == c.id) }

// callRecord is a call's outcome, as its mark holds it.
type callRecord struct {
	Print      string `json:"print,omitempty"`
	Epoch      int64  `json:"epoch,omitempty"` // Of the lease that its chunks were written under.
	SnapshotID string `json:"snapshotId,omitempty"`
	// Output and Failure are left out when the snapshot says it all.
	Output  json.RawMessage `json:"output,omitempty"`
	Failure string          `json:"failure,omitempty"`

	stored string // The mark's value, if it was read.
}

func (r callRecord) with(output *wire.Output) callRecord {
	bare := *output
	bare.Error = nil
	r.SnapshotID, r.Failure = output.SnapshotID, output.Error.Encode()
	r.Output, _ = json.Marshal(&bare) // Its parts have been through the codec.
	return r
}

func (e *Engine) callMark(id string, record callRecord) store.Mark {
	return store.Mark{Name: callPrefix + id, Value: encodeMark(record), TTL: e.cfg.KeyTTL}
}

func (inv *invocation) rememberCall(change *store.Change, record callRecord) {
	record.Print, record.Epoch = inv.call.print, inv.lease.epoch
	change.Marks = append(change.Marks, inv.engine.callMark(inv.call.id, record))
}

// settleCall saves the end of the stream and the output, and releases the session.
func (inv *invocation) settleCall(output *wire.Output, end ending) {
	change := store.Change{Release: true, Event: inv.lastEvent(), EventTTL: inv.engine.cfg.StreamTTL}
	unusual := end.savedAs == "" || end.err != nil || end.reason != inv.at.Reason || !isUsualResult(output, inv.at.State)
	if unusual && !isStoreFault(end.err) {
		inv.rememberCall(&change, callRecord{}.with(output))
	}
	if err := inv.lease.commit(inv.ctx, change); err != nil {
		inv.log().Warn("the output of a keyed send could not be saved", "error", err.Error())
		inv.dropLease()
	}
}

// isStoreFault reports a failure that tells its caller to send again. A key must
// not remember one, or every retry would get it back.
func isStoreFault(err error) bool {
	return errors.Is(err, store.ErrLeaseLost) || errors.Is(err, store.ErrUnavailable) || errors.Is(err, fault.ErrOutcomeUnknown)
}

// isUsualResult reports that the output has the state's last message and its artifacts.
func isUsualResult(output *wire.Output, s state.State) bool {
	messages := s.Messages.Items()
	if output.Message == nil || len(messages) == 0 {
		return false
	}
	last := messages[len(messages)-1]
	item, err := codec.EncodeMessage(output.Message, last)
	return err == nil && item == last && slices.EqualFunc(output.Artifacts, s.Artifacts.Items(), func(a *aix.Artifact, stored string) bool {
		item, err := codec.EncodeArtifact(a)
		return err == nil && item == stored
	})
}

// outputOf returns what a call returned, or a settled run would have.
func (e *Engine) outputOf(ctx context.Context, key store.Key, record *callRecord) (*wire.Output, error) {
	if record.Output != nil {
		output, err := wire.DecodeOutput(record.Output)
		if err != nil {
			return nil, err
		}
		output.Error = fault.Decode(record.Failure)
		return output, nil
	}
	snapshot, err := e.snapshot(ctx, key, &aix.GetSnapshotRequest{SnapshotID: record.SnapshotID})
	if err != nil {
		return nil, err
	}
	output := &wire.Output{SessionID: snapshot.SessionID, SnapshotID: snapshot.SnapshotID, FinishReason: snapshot.FinishReason, Error: snapshot.Error}
	if s := snapshot.State; s != nil && snapshot.Error == nil {
		output.Artifacts = s.Artifacts
		if len(s.Messages) > 0 {
			output.Message = s.Messages[len(s.Messages)-1]
		}
	}
	return output, nil
}
