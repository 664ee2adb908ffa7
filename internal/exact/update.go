package exact

import (
	"encoding/json"
	"errors"
	"strings"
)

// Update decodes doc as a T, applies fn and encodes the result. Fields of doc
// that T does not know are carried over, so that an older build of a program
// does not erase what a newer one wrote. An empty doc is the zero T.
func Update[T any](doc []byte, fn func(T) T) ([]byte, error) {
	var value T
	if len(doc) == 0 || UnmarshalStrict(doc, &value) == nil {
		return Marshal(fn(value))
	}
	value = *new(T)
	if err := Unmarshal(doc, &value); err != nil {
		return nil, err
	}
	var whole any
	known, err := Tree(value)
	if err = errors.Join(err, Unmarshal(doc, &whole)); err != nil {
		return nil, err
	}
	updated, err := Tree(fn(value))
	if err != nil {
		return nil, err
	}
	carryOver(whole, known, updated)
	return json.Marshal(updated)
}

// carryOver adds to updated the members of whole that known lacks.
func carryOver(whole, known, updated any) {
	if u, ok := updated.([]any); ok {
		w, _ := whole.([]any)
		k, _ := known.([]any)
		carryOverElements(w, k, u)
		return
	}
	w, _ := whole.(map[string]any)
	k, _ := known.(map[string]any)
	u, _ := updated.(map[string]any)
	if k == nil || u == nil {
		return
	}
	for name, member := range w {
		if _, ok := k[name]; ok {
			carryOver(member, k[name], u[name])
		} else if !hasFold(k, name) && !hasFold(u, name) {
			u[name] = member
		}
	}
}

// carryOverElements restores the elements that the update left as they were,
// wherever they moved. One that it changed has no identity to go by.
func carryOverElements(whole, known, updated []any) {
	if len(whole) != len(known) {
		return
	}
	originals := map[string][]any{}
	for i, elem := range known {
		text, _ := json.Marshal(elem) // These are plain JSON values.
		originals[string(text)] = append(originals[string(text)], whole[i])
	}
	for _, elem := range updated {
		text, _ := json.Marshal(elem)
		if same := originals[string(text)]; len(same) > 0 {
			carryOver(same[0], elem, elem)
			originals[string(text)] = same[1:]
		}
	}
}

// hasFold matches names as encoding/json does: whatever their case.
func hasFold(object map[string]any, name string) bool {
	for other := range object {
		if strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}
