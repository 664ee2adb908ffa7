package compat_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// These types are the form of the frozen expectations. They use neither Genkit's
// JSON nor ours, and hold numbers as text, so a change in either cannot hide.
type (
	session struct {
		Agent, Owner, ID string
		Records          int
		Snapshots        []snapshot
	}
	snapshot struct {
		Parent           int // An index of the session's snapshots; -1 for none.
		Status, Reason   string
		Error            string `json:",omitempty"`
		Created, Updated time.Time
		contents
		Slots map[string]string `json:",omitempty"`
	}
	contents struct {
		Messages  []string `json:",omitempty"`
		Artifacts []string `json:",omitempty"`
		Custom    string   `json:",omitempty"`
	}
)

func (s session) ref() admin.Ref { return admin.Ref{Agent: s.Agent, Owner: s.Owner, ID: s.ID} }

// describe reads every snapshot of a session, and returns their IDs too.
func describe(t *testing.T, adm *admin.Admin, ref admin.Ref) (s session, ids []string) {
	t.Helper()
	about, err := adm.Session(t.Context(), ref)
	require.NoError(t, err)
	infos, err := adm.Snapshots(t.Context(), ref)
	require.NoError(t, err)
	index := map[string]int{"": -1}
	for i, info := range infos {
		index[info.ID], ids = i, append(ids, info.ID)
	}
	s = session{Agent: ref.Agent, Owner: ref.Owner, ID: ref.ID, Records: about.Records}
	for _, id := range ids {
		read, err := adm.Snapshot(t.Context(), ref, id)
		require.NoError(t, err)
		require.Contains(t, index, read.ParentID)
		snap := snapshot{
			Parent: index[read.ParentID], Status: string(read.Status), Reason: string(read.FinishReason),
			Created: read.CreatedAt.UTC(), Updated: read.UpdatedAt.UTC(), contents: contentsOf(&read.Snapshot),
		}
		if read.Err != nil {
			snap.Error = fmt.Sprintf("%s: %v", status.Of(read.Err), read.Err)
		}
		for name, value := range read.Slots {
			if snap.Slots == nil {
				snap.Slots = map[string]string{}
			}
			snap.Slots[name] = string(value)
		}
		s.Snapshots = append(s.Snapshots, snap)
	}
	return s, ids
}

func contentsOf(s *chat.Snapshot[json.RawMessage]) contents {
	return contents{Messages: each(s.Messages, messageText), Artifacts: each(s.Artifacts, artifactText), Custom: string(s.State)}
}

func each[T any](items []T, text func(T) string) (texts []string) {
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return texts
}

func messageText(m *ai.Message) string {
	return fmt.Sprint(m.Role, " ", each(m.Content, partText), field("metadata", m.Metadata))
}

func artifactText(a *sessionrunner.Artifact) string {
	return fmt.Sprint(a.Name, " ", each(a.Parts, partText), field("metadata", a.Metadata))
}

var kinds = map[ai.PartKind]string{
	ai.PartText: "text", ai.PartMedia: "media", ai.PartData: "data", ai.PartToolRequest: "toolRequest",
	ai.PartToolResponse: "toolResponse", ai.PartCustom: "custom", ai.PartReasoning: "reasoning", ai.PartResource: "resource",
}

func partText(p *ai.Part) string {
	text := fmt.Sprintf("%s(%s %#q", kinds[p.Kind], p.ContentType, p.Text)
	if p.Data != nil {
		text += " data=" + valueText(p.Data)
	}
	if r := p.ToolRequest; r != nil {
		text += fmt.Sprintf(" %s#%s input=%s partial=%t", r.Name, r.Ref, valueText(r.Input), r.Partial)
	}
	if r := p.ToolResponse; r != nil {
		text += fmt.Sprintf(" %s#%s output=%s content=%s", r.Name, r.Ref, valueText(r.Output), each(r.Content, partText))
	}
	if p.Resource != nil {
		text += " uri=" + p.Resource.Uri
	}
	return text + field("custom", p.Custom) + field("metadata", p.Metadata) + ")"
}

func field(name string, object map[string]any) string {
	if len(object) == 0 {
		return ""
	}
	return " " + name + "=" + valueText(object)
}

// valueText names the Go type of each leaf, since handlers assert it.
func valueText(value any) string {
	switch value := value.(type) {
	case map[string]any:
		texts := map[string]string{}
		for key, member := range value {
			texts[key] = valueText(member)
		}
		return fmt.Sprint(texts)
	case []any:
		return fmt.Sprint(each(value, valueText))
	case json.Number:
		return "Number(" + string(value) + ")"
	}
	return fmt.Sprintf("%T(%v)", value, value)
}
