package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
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
	// SameArtifacts says that Output lacks its artifacts, which are the snapshot's.
	SameArtifacts bool `json:"sameArtifacts,omitempty"`

	stored string // The mark's value, if it was read.
}

func (r callRecord) with(output *wire.Output, saved state.State) callRecord {
	bare := *output
	bare.Error = nil
	if len(output.Artifacts) > 0 && output.SnapshotID != "" && hasArtifactsOf(output, saved) {
		bare.Artifacts, r.SameArtifacts = nil, true
	}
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
	if unusual && !inv.isStoreFault(end.err) {
		inv.rememberCall(&change, callRecord{}.with(output, inv.at.State))
	}
	if err := inv.lease.commit(inv.ctx, change); err != nil {
		inv.log().Warn("the output of a keyed send could not be saved", "error", err.Error())
		inv.dropLease()
	}
}

// isUsualResult reports that the output has the state's last message and its artifacts.
func isUsualResult(output *wire.Output, s state.State) bool {
	messages := s.Messages.Items()
	if output.Message == nil || len(messages) == 0 {
		return false
	}
	last := messages[len(messages)-1]
	item, err := codec.EncodeMessage(output.Message, last)
	return err == nil && item == last && hasArtifactsOf(output, s)
}

func hasArtifactsOf(output *wire.Output, s state.State) bool {
	return slices.EqualFunc(output.Artifacts, s.Artifacts.Items(), func(a *aix.Artifact, stored string) bool {
		item, err := codec.EncodeArtifact(a)
		return err == nil && item == stored
	})
}

// outputOf returns what a call returned, or a settled run would have.
func (e *Engine) outputOf(ctx context.Context, key store.Key, record *callRecord) (*wire.Output, error) {
	if record.Output == nil {
		return e.usualOutput(ctx, key, record.SnapshotID)
	}
	output, err := wire.DecodeOutput(record.Output)
	if err != nil {
		return nil, err
	}
	output.Error = fault.Decode(record.Failure)
	if record.SameArtifacts {
		snapshot, err := e.snapshot(ctx, key, &aix.GetSnapshotRequest{SnapshotID: record.SnapshotID})
		if err != nil {
			return nil, err
		}
		output.Artifacts = cmp.Or(snapshot.State, &state.Wire{}).Artifacts
	}
	return output, nil
}

func (e *Engine) usualOutput(ctx context.Context, key store.Key, snapshotID string) (*wire.Output, error) {
	snapshot, err := e.snapshot(ctx, key, &aix.GetSnapshotRequest{SnapshotID: snapshotID})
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
