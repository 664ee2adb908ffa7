package export

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/state"
)

var (
	statuses = []aix.SnapshotStatus{
		aix.SnapshotStatusCompleted, aix.SnapshotStatusFailed, aix.SnapshotStatusAborted, aix.SnapshotStatusPending, aix.SnapshotStatusExpired,
	}
	reasons = []aix.AgentFinishReason{
		aix.AgentFinishReasonStop, aix.AgentFinishReasonLength, aix.AgentFinishReasonBlocked, aix.AgentFinishReasonInterrupted,
		aix.AgentFinishReasonOther, aix.AgentFinishReasonUnknown, aix.AgentFinishReasonFailed, aix.AgentFinishReasonAborted,
	}
)

func lineOf(h *journal.Header) (*snapshotLine, error) {
	l := &snapshotLine{
		Type: typeSnapshot, ID: h.ID, ParentID: h.ParentID, Status: h.Status, Reason: h.Reason,
		Turns: h.Turns, Created: timeText(h.Created), Updated: timeText(h.Updated),
	}
	if f := fault.Decode(h.Failure); f != nil {
		l.Error = &failure{Status: f.Status, Reason: f.Reason, Message: f.Message, Public: f.Public, Details: f.Details}
	}
	for _, request := range slices.Sorted(maps.Keys(h.Pauses)) {
		p, err := pauseOf(Interrupt{Request: request, Since: h.Pauses[request]})
		if err != nil {
			return nil, err
		}
		l.Pauses = append(l.Pauses, p)
	}
	return l, l.check()
}

func storedTime(t time.Time) time.Time { return t.Truncate(time.Microsecond).UTC() }

func timeText(t time.Time) string { return storedTime(t).Format(time.RFC3339Nano) }

func (l *snapshotLine) times() (created, updated time.Time, err error) {
	if created, err = parseTime("createdAt", l.Created); err == nil {
		updated, err = parseTime("updatedAt", l.Updated)
	}
	return created, updated, err
}

func parseTime(field, text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if t = storedTime(t); err != nil || t.Year() < 0 || t.Year() > 9999 {
		return t, fmt.Errorf("the %s %.60q is not a time like 2026-01-02T15:04:05Z, in the years 0 to 9999", field, text)
	}
	return t, nil
}

// check covers what can be said of a line without the others.
func (l *snapshotLine) check() error {
	switch {
	case !slices.Contains(statuses, l.Status):
		return fmt.Errorf("the status %.40q is none of %v", l.Status, statuses)
	case l.Reason != "" && !slices.Contains(reasons, l.Reason):
		return fmt.Errorf("the finishReason %.40q is none of %v", l.Reason, reasons)
	case l.Error != nil && l.Error.Status == "":
		return errors.New("the error has no status")
	case l.Turns < 0 || l.Turns > math.MaxInt32>>1:
		return fmt.Errorf("%d is not a possible number of turns", l.Turns)
	}
	_, _, err := l.times()
	return err
}

func (l *snapshotLine) header() journal.Header {
	created, updated, _ := l.times() // The line has been checked.
	h := journal.Header{
		ID: l.ID, ParentID: l.ParentID, Status: l.Status, Reason: l.Reason,
		Turns: l.Turns, Created: created, Updated: updated, Pauses: map[string]string{},
	}
	if f := l.Error; f != nil {
		h.Failure = (&fault.Failure{Status: f.Status, Reason: f.Reason, Message: f.Message, Public: f.Public, Details: f.Details}).Encode()
	}
	for _, p := range l.Pauses {
		h.Pauses[p.interrupt().Request] = p.Since
	}
	return h
}

func (l *snapshotLine) setDifference(from, to state.State) (err error) {
	if err := checkSize(to); err != nil {
		return err
	}
	if l.Messages, err = piecesOf(from.Messages.Items(), to.Messages.Items(), messageJSON); err != nil {
		return fmt.Errorf("messages: %w", err)
	}
	if l.Artifacts, err = artifactPieces(from.Artifacts.Items(), to.Artifacts.Items()); err != nil {
		return fmt.Errorf("artifacts: %w", err)
	}
	if from.Custom != to.Custom {
		c := changeOf(from.Custom, to.Custom)
		l.Custom = &c
	}
	l.Slots = map[string]change{}
	for name, value := range to.Slots {
		if from.Slots[name] != value {
			l.Slots[name] = changeOf(from.Slots[name], value)
		}
	}
	for name := range from.Slots {
		if _, kept := to.Slots[name]; !kept {
			l.Slots[name] = change{Remove: true}
		}
	}
	return checkNames(slices.Collect(maps.Keys(l.Slots))...)
}

// contents is a state, and its artifacts as the file spelt them, which is what edits refer to.
type contents struct {
	state.State
	artifactTexts state.List
}

func (l *snapshotLine) apply(from contents) (to contents, err error) {
	to = from
	to.Messages, err = applyPieces(from.Messages, l.Messages, func(i int) (string, error) { return storedMessage(l.Messages[i]) })
	if err != nil {
		return to, fmt.Errorf("messages: %w", err)
	}
	texts := make([]string, len(l.Artifacts))
	to.artifactTexts, err = applyPieces(from.artifactTexts, l.Artifacts, func(i int) (_ string, err error) {
		texts[i], err = artifactText(l.Artifacts[i], from.artifactTexts.Items())
		return texts[i], err
	})
	if err == nil {
		to.Artifacts, err = applyPieces(from.Artifacts, l.Artifacts, func(i int) (string, error) { return storedArtifact([]byte(texts[i])) })
	}
	if err != nil {
		return to, fmt.Errorf("artifacts: %w", err)
	}
	if l.Custom != nil {
		if to.Custom, err = l.Custom.apply(from.Custom); err != nil {
			return to, fmt.Errorf("custom: %w", err)
		}
	}
	if to.Slots, err = applySlots(from.Slots, l.Slots); err != nil {
		return to, err
	}
	return to, checkSize(to.State)
}

func applySlots(from map[string]string, changes map[string]change) (map[string]string, error) {
	if len(changes) == 0 {
		return from, nil
	}
	to, size := make(map[string]string, len(from)), 0
	maps.Copy(to, from)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		c := changes[name]
		value, err := c.apply(from[name])
		if err != nil {
			return nil, fmt.Errorf("the slot %.100q: %w", name, err)
		}
		if size += len(value); size > maxState {
			return nil, errStateTooLarge
		}
		if to[name] = value; value == "" {
			delete(to, name)
		}
	}
	return to, nil
}

func checkSize(s state.State) error {
	if s.Bytes()+itemWeight*s.Items() > maxState {
		return errStateTooLarge
	}
	return nil
}
