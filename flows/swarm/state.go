package swarm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

// State is what the nodes share. Its values are JSON's: nil, bool, string,
// []any, map[string]any and, so that no number is rounded, [json.Number].
type State map[string]any

// Get decodes a key's value into what into points at, as json.Unmarshal does.
// If there is no such key, it leaves that as it is.
func (s State) Get(key string, into any) error {
	value, ok := s[key]
	if !ok {
		return nil
	}
	if err := recode(value, into); err != nil {
		return fmt.Errorf("swarm: reading the key %q: %w", key, err)
	}
	return nil
}

func (s State) clone() State {
	copied := make(State, len(s))
	for key, value := range s {
		copied[key] = cloneValue(value)
	}
	return copied
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return map[string]any(State(value).clone())
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = cloneValue(item)
		}
		return copied
	}
	return value
}

// checkWrites copies writes into JSON's types, and refuses what could not be merged.
func checkWrites(writes map[string]any, reducers map[string]Reducer) (State, error) {
	checked := make(State, len(writes))
	for _, key := range slices.Sorted(maps.Keys(writes)) {
		if !utf8.ValidString(key) {
			return nil, fmt.Errorf("the key %q is not UTF-8", key)
		}
		var value any
		if err := recode(writes[key], &value); err != nil {
			return nil, fmt.Errorf("the value of the key %q is not JSON: %w", key, err)
		}
		if _, object := value.(map[string]any); reducers[key] == DeepMerge && !object && value != nil {
			return nil, fmt.Errorf("the key %q is deep-merged, so it takes an object, not a %T", key, writes[key])
		}
		checked[key] = value
	}
	return checked, nil
}

func recode(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return decode(data, into)
}

func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
