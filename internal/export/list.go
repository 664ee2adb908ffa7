package export

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/delta"
	"github.com/turnloop-go/turnloop/internal/state"
)

// artifactEdit is an artifact as an edit of the JSON of one of the parent's.
type artifactEdit struct {
	Of *int `json:"of"`
	edit
}

// piecesOf gives a list as ranges of an earlier one and new items, or nil if they are equal.
func piecesOf(from, to []string, convert func(item string) (json.RawMessage, error)) ([]json.RawMessage, error) {
	if len(from) == len(to) && (len(to) == 0 || &from[0] == &to[0] || slices.Equal(from, to)) {
		return nil, nil
	}
	pieces := []json.RawMessage{}
	for r := codec.NewReader(string(delta.AppendList(nil, from, to))); r.More(); {
		if kept, start := r.Int(), r.Int(); kept > 0 {
			pieces = append(pieces, rangeJSON(start, start+kept))
		}
		for range r.Count() {
			piece, err := convert(r.Text())
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, piece)
		}
	}
	return pieces, nil
}

// artifactPieces writes an artifact that replaces one of the same name as an edit, if that is smaller.
func artifactPieces(from, to []string) ([]json.RawMessage, error) {
	return piecesOf(from, to, func(item string) (json.RawMessage, error) {
		whole, err := artifactJSON(item)
		name := codec.Name(item)
		if err != nil || name == "" || len(whole) <= smallValue {
			return whole, err
		}
		i := slices.IndexFunc(from, func(old string) bool { return codec.Name(old) == name })
		if i < 0 {
			return whole, nil
		}
		old, err := artifactJSON(from[i])
		if e, ok := editOf(string(old), string(whole)); ok && err == nil {
			return marshal(artifactEdit{Of: &i, edit: e})
		}
		return whole, err
	})
}

// applyPieces is the reverse of [piecesOf]. Convert is given a piece's index.
func applyPieces(from state.List, pieces []json.RawMessage, convert func(i int) (string, error)) (state.List, error) {
	if pieces == nil {
		return from, nil
	}
	var rest []string
	keep, weight := 0, 0
	for i, piece := range pieces {
		var items []string
		if isRange(piece) {
			start, end, err := readRange(piece, from.Len())
			if err != nil {
				return from, fmt.Errorf("entry %d: %w", i, err)
			}
			if i == 0 && start == 0 { // Appending then costs nothing for the list's length.
				keep = end
				continue
			}
			items = from.Items()[start:end]
		} else {
			item, err := convert(i)
			if err != nil {
				return from, fmt.Errorf("entry %d: %w", i, err)
			}
			items = []string{item}
		}
		for _, item := range items {
			weight += len(item) + itemWeight
		}
		if weight > maxLine {
			return from, errStateTooLarge
		}
		rest = append(rest, items...)
	}
	return from.Splice(keep, rest), nil
}

// artifactText returns the JSON of an artifact that is given whole or as an edit.
func artifactText(piece json.RawMessage, from []string) (string, error) {
	var probe struct {
		Of json.RawMessage `json:"of"`
	}
	if json.Unmarshal(piece, &probe) != nil || probe.Of == nil {
		return compact(piece)
	}
	var e artifactEdit
	if err := unmarshal(piece, &e); err != nil {
		return "", err
	}
	if e.Of == nil || *e.Of < 0 || *e.Of >= len(from) {
		return "", fmt.Errorf("it edits none of the parent's %d artifacts", len(from))
	}
	return e.result(from[*e.Of])
}
