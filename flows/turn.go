package flows

import (
	"context"
	"slices"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// generator runs Genkit's tool loop on a call's history and resume, with its
// hooks outermost and innermost.
type generator func(ctx context.Context, c *call) (*ai.ModelResponse, error)

func (generate generator) turn(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	sess := turn.Session
	c := &call{session: sess, extra: ExtraFrom(ctx), history: sess.Messages()}
	given := len(c.history)
	switch {
	case resumes(in):
		if err := c.takeResume(in.Resume); err != nil {
			return nil, err
		}
	case given == 0:
		return nil, status.PublicErrorf(status.ErrInvalidArgument, "there is no turn to retry: send a message first")
	case in == nil || in.Message == nil:
		if waiting := interrupts(c.history); len(waiting) > 0 {
			return pause(ctx, sess, waiting)
		}
	}
	var closed bool
	if c.history, closed = closeRounds(c.history); closed && c.paused == nil {
		sess.SetMessages(c.history)
	}
	before := c.history
	if c.paused != nil {
		c.history = append(slices.Clip(before), cloneMessage(c.paused))
	}

	resp, err := c.run(ctx, generate)
	if resp == nil && c.paused == nil {
		return nil, err // The call never began, so there is nothing to keep.
	}
	if c.refused(err) {
		return nil, err // If the message were kept, every later turn would be refused for it.
	}
	added := c.transcript(resp, err)
	if c.paused == nil {
		sess.AddMessages(added...)
	} else {
		byTools := sess.LastMessages(sess.MessageCount() - given)
		sess.SetMessages(slices.Concat(before, added, byTools))
	}

	switch {
	case isPause(resp):
		return pause(ctx, sess, resp.Interrupts())
	case err != nil:
		return &sessionrunner.TurnResult{FinishReason: sessionrunner.FinishReasonFailed}, err
	}
	return &sessionrunner.TurnResult{FinishReason: sessionrunner.FinishReason(resp.FinishReason)}, nil
}

// isPause holds beside an error too: Generate returns one when a restarted tool pauses.
func isPause(resp *ai.ModelResponse) bool {
	return resp != nil && resp.FinishReason == ai.FinishReasonInterrupted && len(resp.Interrupts()) > 0
}

func pause(ctx context.Context, sess *sessionrunner.Session, waiting []*ai.Part) (*sessionrunner.TurnResult, error) {
	// The pause stands even if nobody is listening.
	_ = sess.SendModelChunk(ctx, &ai.ModelResponseChunk{Role: ai.RoleTool, Content: waiting})
	return &sessionrunner.TurnResult{FinishReason: sessionrunner.FinishReasonInterrupted}, nil
}

// takeResume splits the history at the paused message, and makes a resume that
// Genkit accepts: one that accounts for each of the message's requests.
func (c *call) takeResume(resume *sessionrunner.ToolResume) error {
	i := lastOfRole(c.history, ai.RoleModel)
	if i < 0 || len(unanswered(c.history[i:])) == 0 {
		return status.PublicErrorf(status.ErrFailedPrecondition, "there is nothing to resume: the history that this handler sees is not paused")
	}
	later := c.history[i+1:]
	c.history, c.paused = c.history[:i:i], c.history[i]
	c.resume = &ai.GenerateActionResume{Respond: resume.Respond, Restart: slices.Clone(resume.Restart)}
	c.held = map[toolID]map[string]any{}
	for _, request := range c.paused.Content {
		if !isRequest(request) || isFinished(request) {
			continue
		}
		id := idOf(request)
		response := responseTo(request, later)
		if response == nil {
			response = find(resume.Respond, id)
		}
		_, claimed := request.Metadata[resolvedKey]
		switch {
		case response != nil:
			// Not left to Genkit, which would check it against the tool's output
			// schema and lose it: the interrupt cannot be answered again.
			finish(request, resultOf(response))
		case find(resume.Restart, id) != nil:
		case claimed && !request.IsInterrupt():
			finish(request, noResult(unknown))
		default:
			c.held[id], _ = request.Metadata[interruptKey].(map[string]any)
			c.resume.Restart = append(c.resume.Restart, ai.NewToolRequestPart(request.ToolRequest))
		}
	}
	c.waiting = slices.DeleteFunc(slices.Clone(later), func(m *ai.Message) bool { return m.Role == ai.RoleTool })
	return nil
}
