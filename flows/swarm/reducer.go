package swarm

import "encoding/json"

// Reducer says how the writes to one key combine. They are applied by step, and
// within a step by node ID.
type Reducer int

const (
	// LastValue keeps the latest write.
	LastValue Reducer = iota
	// Append keeps a list. A write that is a list adds its items, nil adds nothing,
	// and any other write is one item.
	Append
	// UniqueAppend is Append, but leaves out an item whose JSON is already in the list.
	UniqueAppend
	// DeepMerge keeps an object, and takes only objects, or nil for no change.
	// Objects inside it merge too; any other value replaces what was there.
	DeepMerge
)

// merge applies what checkWrites returned, and takes it over.
func (s State) merge(writes State, reducers map[string]Reducer) {
	for key, write := range writes {
		s[key] = reducers[key].reduce(s[key], write)
	}
}

func (r Reducer) reduce(old, write any) any {
	switch r {
	case Append:
		return append(items(old), items(write)...)
	case UniqueAppend:
		return distinct(append(items(old), items(write)...))
	case DeepMerge:
		if write == nil {
			write = map[string]any{}
		}
		return deepMerge(old, write)
	}
	return write
}

func items(value any) []any {
	switch value := value.(type) {
	case nil:
		return []any{}
	case []any:
		return value
	}
	return []any{value}
}

func distinct(list []any) []any {
	seen, kept := map[string]bool{}, list[:0]
	for _, item := range list {
		data, _ := json.Marshal(item) // It was decoded from JSON.
		if !seen[string(data)] {
			seen[string(data)] = true
			kept = append(kept, item)
		}
	}
	return kept
}

func deepMerge(old, write any) any {
	into, wasObject := old.(map[string]any)
	from, isObject := write.(map[string]any)
	if !wasObject || !isObject {
		return write
	}
	for key, value := range from {
		into[key] = deepMerge(into[key], value)
	}
	return into
}
