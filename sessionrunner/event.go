package sessionrunner

import (
	"context"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/internal/fault"
)

// SendText streams a piece of the reply. Like every event, it is a model chunk,
// and is not stored: add the whole reply with [Session.AddMessages].
func (s *Session) SendText(ctx context.Context, text string) error {
	return s.sendPart(ctx, ai.NewTextPart(text))
}

// SendThinking streams a piece of reasoning, which is no part of the reply.
func (s *Session) SendThinking(ctx context.Context, text string) error {
	return s.sendPart(ctx, ai.NewReasoningPart(text, nil))
}

// SendToolCall tells the caller that the handler is calling a tool. It runs nothing.
func (s *Session) SendToolCall(ctx context.Context, name string, input any) error {
	if name == "" {
		return fault.New(fault.ErrInvalidInput, "the tool call has no name")
	}
	return s.sendPart(ctx, ai.NewToolRequestPart(&ai.ToolRequest{Name: name, Input: input}))
}

// SendWidget streams data for the caller's interface to draw with the component
// of that name. It never enters the history, so no model sees it.
func (s *Session) SendWidget(ctx context.Context, name string, data any) error {
	if name == "" {
		return fault.New(fault.ErrInvalidInput, "the widget has no name")
	}
	return s.sendPart(ctx, ai.NewCustomPart(map[string]any{"widget": map[string]any{"name": name, "data": data}}))
}

// SendProblem tells the user of an error that the turn recovers from. The stream
// goes on. The message reaches the caller as it is, so keep secrets out of it.
func (s *Session) SendProblem(ctx context.Context, message string) error {
	if message == "" {
		return fault.New(fault.ErrInvalidInput, "the problem has no message")
	}
	return s.sendPart(ctx, ai.NewCustomPart(map[string]any{"problem": message}))
}

// SendAuthor says whom the turn's next chunks are from, as a router does once it
// has picked a member.
func (s *Session) SendAuthor(ctx context.Context, author string) error {
	if author == "" {
		return fault.New(fault.ErrInvalidInput, "the author has no name")
	}
	return s.sendPart(ctx, ai.NewCustomPart(map[string]any{"author": author}))
}

func (s *Session) sendPart(ctx context.Context, part *ai.Part) error {
	return s.SendModelChunk(ctx, &ai.ModelResponseChunk{Role: ai.RoleModel, Content: []*ai.Part{part}})
}
