package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/toolcall"
	"github.com/turnloop-go/turnloop/store"
)

// ClaimMark names the mark that says that a request, first held by this snapshot,
// was answered. Its value is the ID of the turn that answered.
func ClaimMark(snapshotID, request string) string {
	sum := sha256.Sum256([]byte(request))
	return claimPrefix + snapid.Short(snapshotID) + "/" + hex.EncodeToString(sum[:12])
}

// claim validates the input's resume, and records that it answers its requests,
// before any tool can run. Requests that other turns have claimed, on whatever
// branch, are marked as answered in this turn's history.
func (inv *invocation) claim(t *turn) (err error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if err := inv.stopCause(); err != nil {
		return err
	}
	pauses, resume := inv.at.Pauses, t.input.Resume
	if len(pauses) == 0 && resume == nil {
		return nil
	}
	defer func() { t.refused = inv.noteStore(err) != nil }()
	if t.answered, err = inv.readClaims(pauses); err != nil {
		return err
	}
	root := inv.draft.Root()
	if len(t.answered) > 0 {
		root.SetMessages(root.Decode(resolve(inv.draft.State(), t.answered).Messages.Items()))
	}
	if resume == nil {
		return nil
	}
	requests, err := checkResume(resume, root.Decode(root.Items()))
	if err != nil || inv.lease == nil {
		return err
	}
	if err := inv.checkDuplicate(t, requests); err != nil {
		return err
	}
	var change store.Change
	for _, request := range requests {
		if pausedAt, ok := pauses[request]; ok {
			change.Marks = append(change.Marks, store.Mark{Name: ClaimMark(pausedAt, request), Value: t.SnapshotID})
		}
	}
	if err := inv.lease.commit(inv.ctx, change); err != nil {
		return err
	}
	t.claimed = true
	for _, request := range requests {
		t.answered[request] = true
	}
	return nil
}

// readClaims returns those of the paused requests that have been claimed.
func (inv *invocation) readClaims(pauses map[string]string) (map[string]bool, error) {
	claimed := map[string]bool{}
	if len(pauses) == 0 {
		return claimed, nil
	}
	requests := slices.Collect(maps.Keys(pauses))
	names := make([]string, len(requests))
	for i, request := range requests {
		names[i] = ClaimMark(pauses[request], request)
	}
	values, err := inv.engine.readMarks(inv.ctx, inv.key, names...)
	for i, value := range values {
		if value != "" {
			claimed[requests[i]] = true
		}
	}
	return claimed, err
}

// checkDuplicate refuses a resume that waited while another one answered the
// same requests. If the tool then paused again, it must not count as that answer too.
func (inv *invocation) checkDuplicate(t *turn, requests []string) error {
	if t.arrivalHead == "" || t.arrivalHead == inv.at.ID || inv.pinned == inv.at.ID {
		return nil
	}
	earlier := map[string]string{}
	for _, request := range requests {
		earlier[request] = t.arrivalHead
	}
	claimed, err := inv.readClaims(earlier)
	if len(claimed) > 0 {
		return fault.New(fault.ErrAnswered, "another send answered this interrupt first: read the session to see what is pending now")
	}
	return err
}

// checkResume returns the requests that a resume answers, if they are all open.
func checkResume(resume *aix.ToolResume, history []*ai.Message) (requests []string, _ error) {
	open := toolcall.Open(history)
	for _, answer := range slices.Concat(resume.Respond, resume.Restart) {
		id := toolcall.ID(answer)
		isIt := func(p *ai.Part) bool { return p.IsToolRequest() && toolcall.ID(p) == id }
		switch {
		case slices.Contains(requests, id):
			return nil, fault.New(fault.ErrInvalidInput, "the resume answers %s twice", describeRequest(answer))
		case slices.ContainsFunc(open, isIt):
		case slices.ContainsFunc(history, func(m *ai.Message) bool { return slices.ContainsFunc(m.Content, isIt) }):
			return nil, fault.New(fault.ErrAnswered, "%s is no longer pending: it was already answered, or a later message closed it", describeRequest(answer))
		}
		requests = append(requests, id)
	}
	if err := aix.ValidateResumeAgainstHistory(resume, history); err != nil {
		return nil, fault.New(fault.ErrInvalidInput, "%.1000s", err.Error())
	}
	return requests, nil
}

func describeRequest(answer *ai.Part) string {
	if r := answer.ToolResponse; r != nil {
		return fmt.Sprintf("the request %.100q to the tool %.100q", r.Ref, r.Name)
	}
	return fmt.Sprintf("the request %.100q to the tool %.100q", answer.ToolRequest.Ref, answer.ToolRequest.Name)
}

// resolve marks the open requests that have been answered.
func resolve(s state.State, answered map[string]bool) state.State {
	pause := toolcall.Find(s.Messages.Items(), toolcall.Anywhere)
	if pause == nil {
		return s
	}
	for _, request := range pause.Open {
		if answered[toolcall.ID(request)] {
			toolcall.Resolve(request)
		}
	}
	if item, err := codec.EncodeMessage(pause.Message, ""); err == nil { // It was just decoded.
		s.Messages = s.Messages.With(pause.Index, item)
	}
	return s
}

// settlePauses names the requests that the turn leaves open. One that it claimed
// is open again only if the turn paused; then it is a new interrupt.
func (t *turn) settlePauses(parent *journal.Point, work state.State, reason aix.AgentFinishReason) (state.State, map[string]string) {
	if len(t.answered) > 0 && reason != aix.AgentFinishReasonInterrupted {
		work = resolve(work, t.answered)
	}
	reach := toolcall.Nearby
	if len(parent.Pauses) > 0 {
		reach = toolcall.Anywhere
	}
	pause := toolcall.Find(work.Messages.Items(), reach)
	if pause == nil {
		return work, nil
	}
	pauses := map[string]string{}
	for _, request := range pause.Open {
		id := toolcall.ID(request)
		pauses[id] = t.SnapshotID
		if pausedAt, inherited := parent.Pauses[id]; inherited && !t.answered[id] {
			pauses[id] = pausedAt
		}
	}
	return work, pauses
}
