package codec

import (
	"errors"
	"fmt"
	"sync"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/exact"
)

// Messages, artifacts and model chunks share one layout: a label (the role or
// the name), metadata and parts. With the text last, decoding a long history
// touches only the first bytes of each message, and so mostly stays in cache.

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// encode returns same, and allocates nothing, if that is the encoding.
func encode(label string, parts []*ai.Part, partsField string, metadata map[string]any, same string) (string, error) {
	buf := scratch.Get().(*[]byte) //nolint:forcetypeassert // The pool has one type.
	b, err := appendObject(AppendString((*buf)[:0], label), metadata, 0)
	if err != nil {
		return "", exact.Under(".metadata", err)
	}
	if b, err = appendParts(b, parts, 0); err != nil {
		return "", exact.Under(partsField, err)
	}
	if string(b) != same {
		same = string(b)
	}
	if cap(b) <= 1<<16 {
		*buf = b
		scratch.Put(buf)
	}
	return same, nil
}

// EncodeMessage encodes m. If the result equals likely it is likely itself, so
// that rewriting a history shares what did not change.
func EncodeMessage(m *ai.Message, likely string) (string, error) {
	if m == nil {
		return "", errors.New("the message is nil")
	}
	return encode(string(m.Role), m.Content, ".content", m.Metadata, likely)
}

// EncodeMessages encodes each message, sharing those that equal their
// counterpart in likely. An error's path starts with the message's index.
func EncodeMessages(messages []*ai.Message, likely []string) (_ []string, err error) {
	items := make([]string, len(messages))
	copy(items, likely)
	for i, m := range messages {
		if items[i], err = EncodeMessage(m, items[i]); err != nil {
			return nil, exact.Under(fmt.Sprintf("messages[%d]", i), err)
		}
	}
	return items, nil
}

// DecodeMessages returns messages that share no mutable memory with anything.
func DecodeMessages(items []string) ([]*ai.Message, error) {
	if len(items) == 0 {
		return nil, nil
	}
	messages, pointers := make([]ai.Message, len(items)), make([]*ai.Message, len(items))
	var s slab
	for i, item := range items {
		if i%prefetchBatch == 0 {
			prefetch(items[i:min(i+prefetchBatch, len(items))])
		}
		s.expected = len(items) - i
		r, m := Reader{rest: item}, &messages[i]
		m.Role, m.Metadata, m.Content = ai.Role(r.Text()), r.object(0), r.parts(&s, 0)
		if err := r.Close(); err != nil {
			return nil, fmt.Errorf("message %d: %w", i, err)
		}
		pointers[i] = m
	}
	return pointers, nil
}

const prefetchBatch = 64

// prefetch touches the start of each item. Decoding waits for memory more than
// it computes, and these reads, unlike its own, can all wait at once.
//
//go:noinline
func prefetch(items []string) (sum byte) {
	for _, item := range items {
		if item != "" {
			sum += item[0]
		}
	}
	return sum
}

// DecodeMessage is [DecodeMessages] for one.
func DecodeMessage(item string) (*ai.Message, error) {
	messages, err := DecodeMessages([]string{item})
	if err != nil {
		return nil, err
	}
	return messages[0], nil
}

// Role reads a message's role without decoding the rest.
func Role(item string) ai.Role { return ai.Role(Name(item)) }

// Name reads an artifact's name without decoding the rest.
func Name(item string) string {
	r := Reader{rest: item}
	return r.Text()
}

// EncodeArtifact encodes a.
func EncodeArtifact(a *aix.Artifact) (string, error) {
	if a == nil {
		return "", errors.New("an artifact is nil")
	}
	item, err := encode(a.Name, a.Parts, ".parts", a.Metadata, "")
	if err != nil {
		return "", exact.Under(fmt.Sprintf("artifacts[%q]", a.Name), err)
	}
	return item, nil
}

// DecodeArtifacts is [DecodeMessages] for artifacts.
func DecodeArtifacts(items []string) ([]*aix.Artifact, error) {
	messages, err := DecodeMessages(items)
	if len(messages) == 0 {
		return nil, err
	}
	artifacts := make([]*aix.Artifact, len(messages))
	for i, m := range messages {
		if m.Content == nil {
			m.Content = []*ai.Part{} // The protocol requires the field.
		}
		artifacts[i] = &aix.Artifact{Name: string(m.Role), Parts: m.Content, Metadata: m.Metadata}
	}
	return artifacts, nil
}
