package codec

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/turnloop-go/turnloop/internal/exact"
)

// maxDepth bounds nesting, and so ends a cycle.
const maxDepth = 500

var errTooDeep = errors.New("the value has a cycle, or is nested too deeply")

// The first byte of an encoded value. These are stored: never renumber them.
const (
	tagNull byte = iota
	tagFalse
	tagTrue
	tagFloat
	tagBigNumber
	tagString
	tagBytes
	tagArray
	tagObject
)

// appendValue appends v as the JSON value that it stands for. Only []byte, in
// which models keep signatures, keeps a type that JSON would lose.
func appendValue(b []byte, v any, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	switch v := v.(type) {
	case nil:
		return append(b, tagNull), nil
	case bool:
		if v {
			return append(b, tagTrue), nil
		}
		return append(b, tagFalse), nil
	case float64:
		if !isFinite(v) {
			return nil, fmt.Errorf("JSON cannot hold the number %v", v)
		}
		return binary.LittleEndian.AppendUint64(append(b, tagFloat), math.Float64bits(v)), nil
	case string:
		return AppendString(append(b, tagString), v), nil
	case []byte:
		if v != nil {
			return append(AppendInt(append(b, tagBytes), len(v)), v...), nil
		}
	case []any:
		if v != nil {
			return appendArray(append(b, tagArray), v, depth)
		}
	case map[string]any:
		if v != nil {
			return appendObject(append(b, tagObject), v, depth)
		}
	}
	tree, err := exact.Tree(v)
	if err != nil {
		return nil, err
	}
	switch tree.(type) {
	case int64, uint64, json.Number:
		return AppendString(append(b, tagBigNumber), fmt.Sprint(tree)), nil
	}
	return appendValue(b, tree, depth)
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func appendArray(b []byte, array []any, depth int) (_ []byte, err error) {
	b = AppendInt(b, len(array))
	for i, elem := range array {
		if b, err = appendValue(b, elem, depth+1); err != nil {
			return nil, under(fmt.Sprintf("[%d]", i), err)
		}
	}
	return b, nil
}

func appendObject(b []byte, object map[string]any, depth int) (_ []byte, err error) {
	b = AppendInt(b, len(object))
	if len(object) == 0 {
		return b, nil
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if b, err = appendValue(AppendString(b, key), object[key], depth+1); err != nil {
			return nil, under(fmt.Sprintf("[%q]", key), err)
		}
	}
	return b, nil
}

// under extends an error's path, unless that would spell out a cycle.
func under(step string, err error) error {
	if errors.Is(err, errTooDeep) {
		return err
	}
	return exact.Under(step, err)
}

func (r *Reader) value(depth int) any {
	if depth > maxDepth {
		r.Fail()
	}
	switch r.Byte() {
	case tagNull:
		return nil
	case tagFalse:
		return false
	case tagTrue:
		return true
	case tagFloat:
		if bits := r.Take(8); bits != "" {
			if f := math.Float64frombits(binary.LittleEndian.Uint64([]byte(bits))); isFinite(f) {
				return f
			}
		}
	case tagBigNumber:
		var n json.Number
		if json.Unmarshal([]byte(r.Text()), &n) == nil && n != "" {
			return exact.Number(n)
		}
	case tagString:
		return r.Text()
	case tagBytes:
		return []byte(r.Text())
	case tagArray:
		n := r.Count()
		array := make([]any, 0, min(n, reserveLimit))
		for ; n > 0 && !r.bad; n-- {
			array = append(array, r.value(depth+1))
		}
		return array
	case tagObject:
		if object := r.object(depth); object != nil {
			return object
		}
		return map[string]any{}
	}
	r.Fail()
	return nil
}

// reserveLimit keeps nested, false counts from reserving much memory.
const reserveLimit = 256

// object returns nil for an empty one.
func (r *Reader) object(depth int) map[string]any {
	n := r.Count()
	if n == 0 {
		return nil
	}
	object := make(map[string]any, min(n, reserveLimit))
	for ; n > 0 && !r.bad; n-- {
		key := r.Text()
		object[key] = r.value(depth + 1)
	}
	return object
}
