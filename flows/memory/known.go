package memory

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

func isBlank(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.String:
		return isUnknown(v.String())
	}
	return v.IsZero()
}

// known returns the fields that have a value, of a struct or a pointer to one.
func known(record reflect.Value) map[string]any {
	facts := map[string]any{}
	if record = reflect.Indirect(record); !record.IsValid() {
		return facts
	}
	for _, f := range fieldsOf(record.Type()) {
		switch v := record.Field(f.index); {
		case f.name == "":
			maps.Copy(facts, known(v))
		case isRecord(pointee(v.Type())):
			if inner := known(v); len(inner) > 0 {
				facts[f.name] = inner
			}
		case !isBlank(v):
			facts[f.name] = v.Addr().Interface()
		}
	}
	return facts
}

// missing returns the paths of the fields to ask for. It does not follow a type
// that contains itself, one of outer, past the last value that is there.
func missing(record reflect.Value, path string, outer []reflect.Type) (gaps []string) {
	t := pointee(record.Type())
	if record = reflect.Indirect(record); !record.IsValid() {
		if slices.Contains(outer, t) {
			return nil
		}
		record = reflect.Zero(t)
	}
	for _, f := range fieldsOf(t) {
		switch v, name := record.Field(f.index), strings.Trim(path+"."+f.name, "."); {
		case f.optional:
		case isRecord(pointee(v.Type())):
			gaps = append(gaps, missing(v, name, append(outer, t))...)
		case isBlank(v):
			gaps = append(gaps, name)
		}
	}
	return gaps
}
