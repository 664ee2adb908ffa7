package exact

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	aix "github.com/firebase/genkit/go/ai/exp"
)

var (
	escapeStep   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")
)

// Replace is the patch that replaces a whole document.
func Replace(doc json.RawMessage) aix.JSONPatch {
	return aix.JSONPatch{{Op: aix.JSONPatchOpReplace, Value: doc}}
}

// Diff returns the RFC 6902 patch that turns one JSON document into another.
func Diff(from, to []byte) (aix.JSONPatch, error) {
	var a, b any
	if err := errors.Join(Unmarshal(from, &a), Unmarshal(to, &b)); err != nil {
		return nil, err
	}
	return diff(nil, "", a, b), nil
}

func diff(patch aix.JSONPatch, path string, from, to any) aix.JSONPatch {
	switch a := from.(type) {
	case map[string]any:
		if b, ok := to.(map[string]any); ok {
			return diffObjects(patch, path, a, b)
		}
	case []any:
		if b, ok := to.([]any); ok {
			return diffArrays(patch, path, a, b)
		}
	}
	if reflect.DeepEqual(from, to) {
		return patch
	}
	return append(patch, &aix.JSONPatchOperation{Op: aix.JSONPatchOpReplace, Path: path, Value: to})
}

func diffObjects(patch aix.JSONPatch, path string, a, b map[string]any) aix.JSONPatch {
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if _, kept := b[key]; !kept {
			patch = append(patch, &aix.JSONPatchOperation{Op: aix.JSONPatchOpRemove, Path: path + "/" + escapeStep.Replace(key)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(b)) {
		at := path + "/" + escapeStep.Replace(key)
		if old, ok := a[key]; ok {
			patch = diff(patch, at, old, b[key])
		} else {
			patch = append(patch, &aix.JSONPatchOperation{Op: aix.JSONPatchOpAdd, Path: at, Value: b[key]})
		}
	}
	return patch
}

func diffArrays(patch aix.JSONPatch, path string, a, b []any) aix.JSONPatch {
	for i, elem := range b {
		if i < len(a) {
			patch = diff(patch, path+"/"+strconv.Itoa(i), a[i], elem)
		} else {
			patch = append(patch, &aix.JSONPatchOperation{Op: aix.JSONPatchOpAdd, Path: path + "/-", Value: elem})
		}
	}
	for i := len(a) - 1; i >= len(b); i-- {
		patch = append(patch, &aix.JSONPatchOperation{Op: aix.JSONPatchOpRemove, Path: path + "/" + strconv.Itoa(i)})
	}
	return patch
}

// Apply returns the patched document. It knows add, remove and replace, the
// operations that agents send. An empty document stands for null.
func Apply(doc json.RawMessage, patch aix.JSONPatch) (json.RawMessage, error) {
	if len(patch) == 1 && patch[0] != nil && patch[0].Path == "" && patch[0].Op == aix.JSONPatchOpReplace {
		return json.Marshal(patch[0].Value)
	}
	var tree any
	if len(doc) > 0 {
		if err := Unmarshal(doc, &tree); err != nil {
			return nil, err
		}
	}
	for _, op := range patch {
		if op == nil || !slices.Contains([]aix.JSONPatchOp{aix.JSONPatchOpAdd, aix.JSONPatchOpRemove, aix.JSONPatchOpReplace}, op.Op) {
			return nil, errors.New("a patch has an operation other than add, remove or replace")
		}
		if op.Path != "" && op.Path[0] != '/' {
			return nil, fmt.Errorf("patching %q: a path must start with a slash", op.Path)
		}
		value, err := Tree(op.Value) // A copy, as later operations may change it.
		if err == nil {
			tree, err = apply(tree, strings.Split(op.Path, "/")[1:], op.Op, value)
		}
		if err != nil {
			return nil, fmt.Errorf("patching %q: %w", op.Path, err)
		}
	}
	return json.Marshal(tree)
}

func apply(node any, steps []string, op aix.JSONPatchOp, value any) (_ any, err error) {
	if len(steps) == 0 {
		return value, nil
	}
	step, last := unescapeStep.Replace(steps[0]), len(steps) == 1
	switch node := node.(type) {
	case map[string]any:
		if last && op == aix.JSONPatchOpRemove {
			delete(node, step)
		} else {
			node[step], err = apply(node[step], steps[1:], op, value)
		}
		return node, err
	case []any:
		i, err := strconv.Atoi(step)
		if step == "-" {
			i, err = len(node), nil
		}
		adds := last && op == aix.JSONPatchOpAdd
		switch {
		case err != nil || i < 0 || i > len(node) || i == len(node) && !adds:
			return nil, fmt.Errorf("the array has no element %q", step)
		case adds:
			return slices.Insert(node, i, value), nil
		case last && op == aix.JSONPatchOpRemove:
			return slices.Delete(node, i, i+1), nil
		}
		node[i], err = apply(node[i], steps[1:], op, value)
		return node, err
	}
	return nil, fmt.Errorf("there is no object or array to hold %q", step)
}

// Tree returns a copy of v as plain JSON values.
func Tree(v any) (any, error) {
	data, err := Marshal(v)
	if err != nil {
		return nil, err
	}
	var tree any
	err = Unmarshal(data, &tree)
	return tree, err
}
