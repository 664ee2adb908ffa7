package chat

import (
	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// Chunk is one piece of a streamed turn. Its methods are safe on nil.
type Chunk[S any] struct {
	// Model is a piece of the reply.
	Model *ai.ModelResponseChunk
	// Artifact has been added or replaced.
	Artifact *sessionrunner.Artifact
	// State is the whole custom state, which has just changed.
	State *S
	// Response is set on the last chunk, and on no other.
	Response *Response[S]
	// Restarted says that the turn's worker died and the turn is running again,
	// so the chunks before this one no longer count.
	Restarted bool
}

func (c *Chunk[S]) model() *ai.ModelResponseChunk {
	if c == nil || c.Model == nil {
		return &ai.ModelResponseChunk{}
	}
	return c.Model
}

// Text returns the text that this chunk adds to the reply.
func (c *Chunk[S]) Text() string { return c.model().Text() }

// Reasoning returns the thinking that this chunk adds.
func (c *Chunk[S]) Reasoning() string { return c.model().Reasoning() }
