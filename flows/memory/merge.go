package memory

import (
	"cmp"
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// unknownMarkers are what models write for a value that they do not have.
var unknownMarkers = []string{
	"", "null", "nil", "none", "undefined", "unknown", "unspecified", "n/a",
	"not known", "not given", "not provided", "not specified", "not mentioned", "not stated", "not available",
}

func isUnknown(value any) bool {
	text, ok := value.(string)
	return value == nil || ok && slices.Contains(unknownMarkers, strings.ToLower(strings.Trim(text, " \t\r\n\"'<>[]().?-")))
}

// field is a struct's field, under its name in JSON.
type field struct {
	name     string // "" for an embedded struct, whose fields count as its parent's.
	index    int
	optional bool
}

func fieldsOf(t reflect.Type) (fields []field) {
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		embedded := f.Anonymous && name == "" && isRecord(pointee(f.Type))
		if f.Tag.Get("json") == "-" || !f.IsExported() && (!embedded || f.Type.Kind() == reflect.Pointer) {
			continue
		}
		if !embedded {
			name = cmp.Or(name, f.Name)
		}
		fields = append(fields, field{name, i, f.Tag.Get("memory") == "optional"})
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// isRecord tells a struct of facts from one that is a single value, like time.Time.
func isRecord(t reflect.Type) bool { return t.Kind() == reflect.Struct && !decodesItself(t) }

func decodesItself(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[json.Unmarshaler]()) || t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// merge puts into dst what a decoded JSON value says, and reports whether it said anything.
func merge(dst reflect.Value, value any) bool {
	if isUnknown(value) {
		return false
	}
	t := dst.Type()
	object, _ := value.(map[string]any)
	list, isList := value.([]any)
	switch {
	case decodesItself(t):
	case t.Kind() == reflect.Pointer:
		target := dst
		if dst.IsNil() {
			target = reflect.New(t.Elem())
		}
		if !mergeStated(target.Elem(), value) {
			return false
		}
		dst.Set(target)
		return true
	case t.Kind() == reflect.Struct:
		return mergeFields(dst, object)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return mergeKeys(dst, object)
	case t.Kind() == reflect.Slice && isList:
		return replaceList(dst, list)
	}
	decoded, ok := decode(t, value)
	if ok = ok && !decoded.IsZero(); ok {
		dst.Set(decoded)
	}
	return ok
}

// mergeStated is merge where 0, false and an empty list are answers, not blanks.
func mergeStated(dst reflect.Value, value any) bool {
	if merge(dst, value) {
		return true
	}
	if list, _ := value.([]any); isUnknown(value) || len(list) > 0 || reflect.TypeOf(value).Kind() == reflect.Map {
		return false
	}
	decoded, ok := decode(dst.Type(), value)
	if ok {
		dst.Set(decoded)
	}
	return ok
}

func mergeFields(dst reflect.Value, object map[string]any) (said bool) {
	for _, f := range fieldsOf(dst.Type()) {
		value := lookup(object, f.name)
		if f.name == "" && pointee(dst.Field(f.index).Type()) != dst.Type() {
			value = object
		}
		said = merge(dst.Field(f.index), value) || said
	}
	return said
}

// lookup falls back on a key in another case, as encoding/json does.
func lookup(object map[string]any, name string) any {
	if value, ok := object[name]; ok {
		return value
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if strings.EqualFold(key, name) {
			return object[key]
		}
	}
	return nil
}

func mergeKeys(dst reflect.Value, object map[string]any) (said bool) {
	for name, value := range object {
		key, entry := reflect.ValueOf(name).Convert(dst.Type().Key()), reflect.New(dst.Type().Elem()).Elem()
		if old := dst.MapIndex(key); old.IsValid() {
			entry.Set(old)
		}
		if !mergeStated(entry, value) {
			continue
		}
		if dst.IsNil() {
			dst.Set(reflect.MakeMap(dst.Type()))
		}
		dst.SetMapIndex(key, entry)
		said = true
	}
	return said
}

func replaceList(dst reflect.Value, list []any) bool {
	items := reflect.Zero(dst.Type())
	for _, value := range list {
		if item := reflect.New(dst.Type().Elem()).Elem(); mergeStated(item, value) {
			items = reflect.Append(items, item)
		}
	}
	if items.Len() > 0 {
		dst.Set(items)
	}
	return items.Len() > 0
}

// decode makes a t of a value. It forgives a number in quotes, and text without them.
func decode(t reflect.Type, value any) (reflect.Value, bool) {
	spellings := []string{quote(value)}
	switch v := value.(type) {
	case string:
		spellings = append(spellings, v)
	case json.Number:
		whole, _ := strings.CutSuffix(v.String(), ".0")
		spellings = append(spellings, whole, quote(v.String()))
	}
	for _, data := range spellings {
		if target := reflect.New(t); json.Unmarshal([]byte(data), target.Interface()) == nil {
			return target.Elem(), true
		}
	}
	return reflect.Value{}, false
}
