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

// carryOver adds to updated the members of whole that known lacks. It does not
// enter arrays, whose elements have no identity across an update.
func carryOver(whole, known, updated any) {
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

// hasFold matches names as encoding/json does: whatever their case.
func hasFold(object map[string]any, name string) bool {
	for other := range object {
		if strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}
