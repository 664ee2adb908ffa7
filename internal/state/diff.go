package state

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/delta"
)

// A difference is a series of edits, each a tag and its fields. What did not
// change has no edit. The tags are stored: never renumber them.
const (
	editMessages    byte = iota + 1 // list difference
	editCustom                      // text difference
	editArtifact                    // index (the list's length appends), text difference
	editCutArtifact                 // how many artifacts remain
	editSlot                        // name, text difference (an empty result removes it)
)

// AppendDiff appends the edits that turn one state into another.
func AppendDiff(b []byte, from, to State) []byte {
	if a, z := from.Messages.items, to.Messages.items; len(a) != len(z) || !sharePrefix(a, z) && !slices.Equal(a, z) {
		b = appendSized(append(b, editMessages), delta.AppendList(nil, a, z))
	}
	if from.Custom != to.Custom {
		b = appendText(append(b, editCustom), from.Custom, to.Custom)
	}
	b = appendArtifacts(b, from.Artifacts.items, to.Artifacts.items)
	return appendSlots(b, from.Slots, to.Slots)
}

func appendArtifacts(b []byte, from, to []string) []byte {
	if len(to) < len(from) {
		b = codec.AppendInt(append(b, editCutArtifact), len(to))
	}
	start := 0
	if sharePrefix(from, to) {
		start = min(len(from), len(to))
	}
	for i := start; i < len(to); i++ {
		old := ""
		if i < len(from) {
			old = from[i]
		}
		if old != to[i] {
			b = appendText(codec.AppendInt(append(b, editArtifact), i), old, to[i])
		}
	}
	return b
}

func appendSlots(b []byte, from, to map[string]string) []byte {
	var changed []string
	for name, value := range to {
		if from[name] != value {
			changed = append(changed, name)
		}
	}
	for name := range from {
		if _, kept := to[name]; !kept {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	for _, name := range changed {
		b = appendText(codec.AppendString(append(b, editSlot), name), from[name], to[name])
	}
	return b
}

func sharePrefix(a, b []string) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }

func appendText(b []byte, from, to string) []byte {
	return appendSized(b, delta.AppendText(nil, from, to))
}

func appendSized(b, diff []byte) []byte { return append(codec.AppendInt(b, len(diff)), diff...) }

// Apply returns the state that a difference leads to. It shares no memory with
// diff, so a large record is not kept alive by a small part of it.
func (s State) Apply(diff string) (State, error) {
	r := codec.NewReader(diff)
	var err error
	for r.More() && err == nil {
		switch r.Byte() {
		case editMessages:
			var keep int
			var rest []string
			if keep, rest, err = delta.ApplyList(s.Messages.items, r.Text()); err == nil {
				s.Messages = s.Messages.Splice(keep, rest)
			}
		case editCustom:
			s.Custom, err = delta.ApplyText(s.Custom, r.Text())
		case editArtifact:
			s.Artifacts, err = applyArtifact(s.Artifacts, r.Int(), r.Text())
		case editCutArtifact:
			s.Artifacts = s.Artifacts.Splice(min(r.Int(), s.Artifacts.Len()), nil)
		case editSlot:
			var value string
			name := strings.Clone(r.Text())
			value, err = delta.ApplyText(s.Slots[name], r.Text())
			s = s.WithSlot(name, value)
			maps.DeleteFunc(s.Slots, func(_, value string) bool { return value == "" })
		default:
			r.Fail()
		}
	}
	return s, errors.Join(err, r.Close())
}

func applyArtifact(artifacts List, i int, diff string) (List, error) {
	switch {
	case i < artifacts.Len():
		item, err := delta.ApplyText(artifacts.items[i], diff)
		return artifacts.With(i, item), err
	case i == artifacts.Len():
		item, err := delta.ApplyText("", diff)
		return artifacts.Append(item), err
	}
	return artifacts, codec.ErrMalformed
}
