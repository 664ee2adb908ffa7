package exact

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"strings"
)

// searchDepth ends the search for a bad value, which a cycle would not.
const searchDepth = 16

// PathError is a value that JSON cannot hold, and where it is.
type PathError struct {
	Path string
	Err  error
}

func (e *PathError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *PathError) Unwrap() error { return e.Err }

// Under puts a step in front of an error's path.
func Under(step string, err error) error {
	if inner, ok := err.(*PathError); ok { //nolint:errorlint // Only an unwrapped path can grow.
		return &PathError{Path: step + inner.Path, Err: inner.Err}
	}
	return &PathError{Path: step, Err: err}
}

// Marshal is json.Marshal, and its error is a [PathError].
func Marshal(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, &PathError{Path: locate(reflect.ValueOf(v), searchDepth), Err: err}
	}
	return data, nil
}

// locate returns the path to the innermost part of v that does not marshal.
func locate(v reflect.Value, depth int) string {
	if depth == 0 {
		return ""
	}
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		return locate(v.Elem(), depth-1)
	}
	for step, child := range children(v) {
		if _, err := json.Marshal(child.Interface()); err != nil {
			return step + locate(child, depth-1)
		}
	}
	return ""
}

func children(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		switch v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				f := v.Type().Field(i)
				name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
				if f.IsExported() && name != "-" && !yield("."+cmp.Or(name, f.Name), v.Field(i)) {
					return
				}
			}
		case reflect.Map:
			for key, elem := range v.Seq2() {
				if !yield(fmt.Sprintf("[%q]", fmt.Sprint(key)), elem) {
					return
				}
			}
		case reflect.Slice, reflect.Array:
			for i := range v.Len() {
				if !yield(fmt.Sprintf("[%d]", i), v.Index(i)) {
					return
				}
			}
		default:
		}
	}
}
