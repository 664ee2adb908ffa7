package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"unicode/utf8"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/delta"
	"github.com/turnloop-go/turnloop/internal/terminal"
)

// smallValue is the size up to which a value is always written whole, to be readable.
const smallValue = 512

// change is what became of the custom state or a slot. It has one of its three forms.
type change struct {
	Value  json.RawMessage `json:"value,omitempty"`
	Remove bool            `json:"remove,omitempty"`
	edit
}

// edit makes a JSON text from byte ranges of an earlier one and new strings.
type edit struct {
	Pieces []json.RawMessage `json:"edit,omitempty"`
	// Sum is of the result. It catches a tool that has respelt the earlier text.
	Sum *uint32 `json:"crc32,omitempty"`
}

// changeOf takes compact JSON, as all stored values are, or "" for no value.
func changeOf(from, to string) change {
	if to == "" {
		return change{Remove: true}
	}
	from, to = spelt(from), spelt(to)
	if e, ok := editOf(from, to); ok {
		return change{edit: e}
	}
	return change{Value: json.RawMessage(to)}
}

// spelt is a stored value as the file has it, which is what an edit's ranges count.
func spelt(value string) string { return string(terminal.EscapeJSON([]byte(validText(value)))) }

// editOf reports false if the text is better written whole.
func editOf(from, to string) (e edit, ok bool) {
	if len(to) <= smallValue || from == "" {
		return edit{}, false
	}
	size, written := 0, 0 // Of the pieces, and of the text that they make.
	add := func(piece json.RawMessage) { e.Pieces, size = append(e.Pieces, piece), size+len(piece)+1 }
	addUpTo := func(end int) {
		if written < end {
			piece, _ := marshal(to[written:end]) // A string always encodes.
			add(piece)
		}
	}
	r := codec.NewReader(string(delta.AppendText(nil, from, to)))
	for at := 0; r.More(); {
		kept, start := r.Int(), r.Int()
		lo, hi := at, at+kept // A JSON string cannot hold part of a character, so the copy shrinks to whole ones.
		for lo < hi && !utf8.RuneStart(to[lo]) {
			lo++
		}
		for lo < hi && hi < len(to) && !utf8.RuneStart(to[hi]) {
			hi--
		}
		if lo < hi {
			addUpTo(lo)
			add(rangeJSON(start+lo-at, start+hi-at))
			written = hi
		}
		at += kept + len(r.Text())
	}
	addUpTo(len(to))
	sum := crc32.ChecksumIEEE([]byte(to))
	e.Sum = &sum
	return e, size < len(to)/2
}

func (c *change) apply(from string) (string, error) {
	switch {
	case count(c.Value != nil, c.Remove, c.Pieces != nil) != 1:
		return "", errors.New("it needs exactly one of value, edit and remove")
	case c.Remove:
		return "", nil
	case c.Value != nil:
		return compact(c.Value)
	}
	return c.result(from)
}

func (e *edit) result(from string) (string, error) {
	var to []byte
	for _, piece := range e.Pieces {
		var text string
		if isRange(piece) {
			start, end, err := readRange(piece, len(from))
			if err != nil {
				return "", err
			}
			text = from[start:end]
		} else if piece[0] != '"' || json.Unmarshal(piece, &text) != nil {
			return "", errors.New("a piece of its edit is neither a range nor a string")
		}
		if len(to)+len(text) > maxLine {
			return "", errStateTooLarge
		}
		to = append(to, text...)
	}
	if e.Sum == nil || *e.Sum != crc32.ChecksumIEEE(to) {
		return "", errors.New("its edit does not give the text that its crc32 names: this line, or the value in an earlier one, was changed")
	}
	if !utf8.Valid(to) {
		return "", errors.New("its edit cuts a character in two")
	}
	return compact(to)
}

func compact(data []byte) (string, error) {
	var b bytes.Buffer
	if err := json.Compact(&b, data); err != nil {
		return "", fmt.Errorf("it is not JSON: %w", err)
	}
	return b.String(), nil
}

func rangeJSON(start, end int) json.RawMessage { return fmt.Appendf(nil, "[%d,%d]", start, end) }

func isRange(piece json.RawMessage) bool { return piece[0] == '[' }

func readRange(piece json.RawMessage, length int) (start, end int, err error) {
	var r []int
	if json.Unmarshal(piece, &r) != nil || len(r) != 2 {
		return 0, 0, errors.New("a range must be two integers")
	}
	if r[0] < 0 || r[0] > r[1] || r[1] > length {
		return 0, 0, fmt.Errorf("the range [%d,%d] is not within the parent's, which is [0,%d]", r[0], r[1], length)
	}
	return r[0], r[1], nil
}
