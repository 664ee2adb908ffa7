package state

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/store"
)

// SlotsArtifact is the reserved artifact in which slots travel with a state
// that the caller holds. Its one part is text, so no client rounds its numbers.
const SlotsArtifact = "turnloop:slots"

const slotsVersion = 1

type heldSlots struct {
	Version int                        `json:"version"`
	Slots   map[string]json.RawMessage `json:"slots"`
}

// Wire is a state as the protocol carries it.
type Wire = aix.SessionState[json.RawMessage]

// Public returns what the client of a stored session sees: all but the slots.
func (s State) Public(sessionID string) (*Wire, error) {
	messages, err := codec.DecodeMessages(s.Messages.items)
	artifacts, artifactsErr := codec.DecodeArtifacts(s.Artifacts.items)
	if err := errors.Join(err, artifactsErr); err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrCorrupt, err)
	}
	w := &Wire{SessionID: sessionID, Messages: messages, Artifacts: artifacts}
	if s.Custom != "" {
		w.Custom = json.RawMessage(s.Custom)
	}
	return w, nil
}

// Held returns the whole state, for a caller to hold.
func (s State) Held(sessionID string) (*Wire, error) {
	w, err := s.Public(sessionID)
	if err != nil || len(s.Slots) == 0 {
		return w, err
	}
	held := heldSlots{Version: slotsVersion, Slots: make(map[string]json.RawMessage, len(s.Slots))}
	for name, value := range s.Slots {
		held.Slots[name] = json.RawMessage(value)
	}
	text, err := json.Marshal(held)
	w.Artifacts = append(w.Artifacts, &aix.Artifact{Name: SlotsArtifact, Parts: []*ai.Part{ai.NewTextPart(string(text))}})
	return w, err
}

// FromHeld is the reverse of [State.Held].
func FromHeld(w *Wire) (State, error) {
	messages, err := codec.EncodeMessages(w.Messages, nil)
	if err != nil {
		return State{}, err
	}
	s := State{Messages: NewList(messages)}
	if string(w.Custom) != "null" {
		s.Custom = string(w.Custom)
	}
	for _, a := range w.Artifacts {
		item, err := codec.EncodeArtifact(a)
		if err != nil {
			return State{}, err
		}
		if a.Name != SlotsArtifact {
			s.Artifacts = s.Artifacts.Append(item)
		} else if s.Slots, err = readSlots(a); err != nil {
			return State{}, fmt.Errorf("the artifact %q: %w", SlotsArtifact, err)
		}
	}
	return s, nil
}

func readSlots(a *aix.Artifact) (map[string]string, error) {
	var held heldSlots
	err := json.Unmarshal([]byte((&ai.Message{Content: a.Parts}).Text()), &held)
	if held.Version > slotsVersion {
		return nil, fmt.Errorf("%w (%d): upgrade turnloop", store.ErrNewerFormat, held.Version)
	}
	slots := make(map[string]string, len(held.Slots))
	for name, value := range held.Slots {
		slots[name] = string(value)
	}
	return slots, err
}
