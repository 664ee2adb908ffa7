package chat

import (
	"context"

	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// editor is an agent that runs in this process, and so may show its slots.
type editor interface {
	View(ctx context.Context, init wire.Init, fn func(context.Context, *draft.View) error) error
	Edit(ctx context.Context, init wire.Init, fn func(context.Context, *draft.View) error) (*wire.Output, error)
}

// View calls fn with the session as the chat's next turn would find it, slots
// included, without waiting for a running turn. Writing to it is an error. Only
// a turnloop agent in this process allows this.
func (c *Chat[S]) View(ctx context.Context, fn func(context.Context, *sessionrunner.Session) error) error {
	agent, visit, err := c.visitor(fn)
	if err != nil {
		return err
	}
	return agent.View(ctx, c.position().init(), visit)
}

// Edit is like [Chat.View], but waits for the session as a send does, and saves
// what fn changes as a new snapshot. If fn fails, nothing is saved. For the custom
// state, pass fn's context to [sessionrunner.FromContext].
func (c *Chat[S]) Edit(ctx context.Context, fn func(context.Context, *sessionrunner.Session) error) (*Response[S], error) {
	agent, visit, err := c.visitor(fn)
	if err != nil {
		return nil, err
	}
	release, err := c.takeTurn(ctx, wire.Queue)
	if err != nil {
		return nil, err
	}
	defer release()
	output, err := agent.Edit(ctx, c.position().init(), visit)
	if err == nil {
		c.advance(output)
	}
	return new(receiver[S]).respond(c, output, err)
}

func (c *Chat[S]) visitor(fn func(context.Context, *sessionrunner.Session) error) (editor, func(context.Context, *draft.View) error, error) {
	agent, ok := c.endpoint.(editor)
	switch {
	case c.invalid != nil:
		return nil, nil, c.invalid
	case fn == nil:
		return nil, nil, fault.New(ErrInvalidInput, "the function for the session is nil")
	case !ok:
		return nil, nil, unsupported("show its session to the caller")
	}
	return agent, func(ctx context.Context, _ *draft.View) error { return fn(ctx, sessionrunner.SessionFrom(ctx)) }, nil
}
