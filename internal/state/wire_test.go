package state_test

import (
	"encoding/json"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/store"
)

func TestSlotsTravelOnlyWithAHeldState(t *testing.T) {
	visible := &state.Wire{
		SessionID: "s",
		Messages:  []*ai.Message{ai.NewUserTextMessage("hi")},
		Artifacts: []*aix.Artifact{{Name: "plan", Parts: []*ai.Part{ai.NewTextPart("step")}}},
		Custom:    json.RawMessage(`{"n":9007199254740993}`),
	}
	s, err := state.FromHeld(visible)
	require.NoError(t, err)
	s = s.WithSlot("private", "9007199254740993")

	public, err := s.Public("s")
	require.NoError(t, err)
	assert.Equal(t, visible, public)

	held, err := s.Held("s")
	require.NoError(t, err)
	back, err := state.FromHeld(held)
	require.NoError(t, err)
	assert.Equal(t, show(s), show(back))
}

func TestABadHeldStateIsRefused(t *testing.T) {
	slots := func(text string) *state.Wire {
		return &state.Wire{Artifacts: []*aix.Artifact{{Name: state.SlotsArtifact, Parts: []*ai.Part{ai.NewTextPart(text)}}}}
	}
	_, err := state.FromHeld(slots(`{"version":2}`))
	assert.ErrorIs(t, err, store.ErrNewerFormat)
	for want, w := range map[string]*state.Wire{
		state.SlotsArtifact: slots("not JSON"),
		"messages[0]":       {Messages: []*ai.Message{nil}},
		"artifact is nil":   {Artifacts: []*aix.Artifact{nil}},
	} {
		_, err := state.FromHeld(w)
		assert.ErrorContains(t, err, want)
	}
}

func TestADamagedMessageIsCorrupt(t *testing.T) {
	_, err := state.State{Messages: state.NewList([]string{"\xff"})}.Public("s")
	assert.ErrorIs(t, err, store.ErrCorrupt)
}
