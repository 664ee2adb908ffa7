package flows

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// loopRules is what wrappers ask of this turn's tool loop.
type loopRules struct {
	maxRounds int
	announce  bool
}

type loopRulesKey struct{}

func loopRulesFrom(ctx context.Context) loopRules {
	rules, _ := ctx.Value(loopRulesKey{}).(loopRules)
	return rules
}

func (r loopRules) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, loopRulesKey{}, r)
}

// WithMaxToolRounds caps the tool rounds of [Model] and [Prompt] in this turn. A
// model that asks for more gets none: the turn ends with the finish reason length
// and a reply that says why. The lowest cap holds; zero or less sets none. Their
// tools do not inherit it.
func WithMaxToolRounds(ctx context.Context, n int) context.Context {
	rules := loopRulesFrom(ctx)
	if n > 0 && (rules.maxRounds == 0 || n < rules.maxRounds) {
		rules.maxRounds = n
	}
	return rules.in(ctx)
}

// MaxToolRoundsFrom returns the cap, or zero, for handlers that run tools themselves.
func MaxToolRoundsFrom(ctx context.Context) int { return loopRulesFrom(ctx).maxRounds }

// WithToolCallEvents makes [Model] and [Prompt] stream each tool call as it
// begins, even if the model does not stream its requests.
func WithToolCallEvents(ctx context.Context) context.Context {
	rules := loopRulesFrom(ctx)
	rules.announce = true
	return rules.in(ctx)
}

// CloseToolCalls answers each open tool request in the history, as not run or as
// outcome unknown, so that any model accepts it. [Model] does so by itself.
func CloseToolCalls(sess *sessionrunner.Session) {
	if history, changed := closeRounds(sess.Messages()); changed {
		sess.SetMessages(history)
	}
}

// toolLoop applies the rules to one call.
type toolLoop struct {
	loopRules
	streamed atomic.Bool // The model has streamed this round's requests.
}

// ruled wraps a call of the model in the rules, and tidies its reply. Requests
// that were streamed in fragments are streamed once more, whole.
func (c *call) ruled(next ai.ModelNext) ai.ModelNext {
	return func(ctx context.Context, p *ai.ModelParams) (*ai.ModelResponse, error) {
		c.mu.Lock()
		spent := c.loop.maxRounds > 0 && len(c.rounds) > c.loop.maxRounds
		c.mu.Unlock()
		c.loop.streamed.Store(false)
		var fragmented atomic.Bool
		send := p.Callback
		if send != nil {
			p.Callback = func(ctx context.Context, chunk *ai.ModelResponseChunk) error {
				if chunk == nil || !slices.ContainsFunc(chunk.Content, isRequest) {
					return send(ctx, chunk)
				}
				shown := *chunk
				switch {
				case spent: // These will not run.
					shown.Content = withoutRequests(chunk.Content)
				case slices.ContainsFunc(chunk.Content, isFragment):
					shown.Content = asFragments(chunk.Content)
					fragmented.Store(true)
				default:
					c.loop.streamed.Store(true)
				}
				return send(ctx, &shown)
			}
		}
		given, err := next(ctx, p)
		if err != nil || given == nil {
			return given, err
		}
		resp := *given
		resp.Message = tidy(resp.Message, p.Request.Messages)
		switch requests := resp.ToolRequests(); {
		case len(requests) == 0:
		case spent:
			return c.cutShort(ctx, resp)
		case fragmented.Load():
			if c.loop.streamed.Swap(true) { // All came whole, but a tool's text input passes for a fragment.
				requests = slices.DeleteFunc(requests, func(p *ai.Part) bool { return !isFragment(p) })
			}
			if len(requests) > 0 {
				err = send(ctx, &ai.ModelResponseChunk{Role: ai.RoleModel, Content: requests})
			}
		}
		return &resp, err
	}
}

// cutShort puts a notice in the place of a response's tool requests.
func (c *call) cutShort(ctx context.Context, resp ai.ModelResponse) (*ai.ModelResponse, error) {
	resp.FinishReason = ai.FinishReasonLength
	resp.FinishMessage = fmt.Sprintf("I stopped before finishing: the limit on tool rounds (%d) was reached.", c.loop.maxRounds)
	notice := resp.FinishMessage
	if resp.Message.Text() != "" {
		notice = "\n\n" + notice
	}
	resp.Message = resp.Message.Clone()
	resp.Message.Content = append(withoutRequests(resp.Message.Content), ai.NewTextPart(notice))
	return &resp, c.session.SendText(ctx, notice)
}

// announce streams a tool call that the caller has not been told of.
func (c *call) announce(ctx context.Context, request *ai.ToolRequest) {
	if c.loop.announce && !c.loop.streamed.Load() {
		// A failure cancels the call.
		_ = c.send(ctx, &ai.ModelResponseChunk{Role: ai.RoleModel, Content: []*ai.Part{ai.NewToolRequestPart(request)}})
	}
}

// isFragment reports whether a streamed request is still being written. The OpenAI
// plugin does not say so: it sends pieces of the arguments' JSON as the input.
func isFragment(p *ai.Part) bool {
	if !isRequest(p) {
		return false
	}
	_, piece := p.ToolRequest.Input.(string)
	return piece || p.ToolRequest.Partial
}

// asFragments returns the parts with each request marked as partial.
func asFragments(parts []*ai.Part) []*ai.Part {
	parts = slices.Clone(parts)
	for i, p := range parts {
		if isRequest(p) {
			request := *p.ToolRequest
			request.Partial = true
			parts[i] = p.Clone()
			parts[i].ToolRequest = &request
		}
	}
	return parts
}

func withoutRequests(parts []*ai.Part) []*ai.Part {
	return slices.DeleteFunc(slices.Clone(parts), isRequest)
}
