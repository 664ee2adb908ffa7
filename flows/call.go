package flows

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/logger"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// toolGrace is how long a stopped turn waits for its tools' results. It is short,
// because the runtime discards a handler that overstays, with all that it has.
const toolGrace = 100 * time.Millisecond

// call is one run of Genkit's tool loop. Its hooks note what the loop adds to the
// conversation, so what is stored does not depend on the request that a model
// echoes, nor on what options and middleware put into that.
type call struct {
	session *sessionrunner.Session
	extra   Extra
	history []*ai.Message
	cancel  context.CancelFunc
	loop    toolLoop

	// These are set for a resume.
	resume  *ai.GenerateActionResume
	paused  *ai.Message
	waiting []*ai.Message             // What came after the paused message.
	held    map[toolID]map[string]any // The interrupts that stay open, with their metadata.

	mu      sync.Mutex
	rounds  [][]*ai.Message // What each iteration of the loop added before calling the model.
	last    *ai.Message     // The end of this iteration's request, before other middleware.
	asking  *ai.Message     // The model's message in this iteration.
	results map[toolID]*ai.MultipartToolResponse
	sendErr error
	ended   bool
	tools   sync.WaitGroup
}

// hooks is middleware that is built already.
type hooks ai.Hooks

func (hooks) Name() string                             { return "turnloop/flows" }
func (h hooks) New(context.Context) (*ai.Hooks, error) { return (*ai.Hooks)(&h), nil }

// MarshalJSON is for the trace, which records each middleware's configuration.
func (hooks) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }

func (c *call) outer() hooks {
	return hooks{WrapGenerate: c.beginIteration, WrapModel: c.callModel, WrapTool: c.callTool}
}

func (c *call) inner() hooks { return hooks{WrapGenerate: c.noteAppended} }

func (c *call) run(ctx context.Context, generate generator) (*ai.ModelResponse, error) {
	c.loop.loopRules = loopRulesFrom(ctx)
	callCtx, cancel := context.WithCancel(loopRules{}.in(withoutExtra(ctx)))
	defer cancel()
	c.cancel = cancel
	resp, err := generate(callCtx, c)
	c.mu.Lock()
	c.ended = true
	if c.sendErr != nil && ctx.Err() == nil {
		err = c.sendErr
	}
	c.mu.Unlock()
	if err != nil {
		cancel()
		c.awaitTools(ctx)
	}
	return resp, err
}

// awaitTools waits for the tools that Genkit leaves running when another fails.
func (c *call) awaitTools(ctx context.Context) {
	idle := make(chan struct{})
	go func() { // It outlives the turn only along with a tool that ignores its context.
		c.tools.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-ctx.Done():
		select {
		case <-idle:
		case <-time.After(toolGrace):
		}
	}
}

func (c *call) send(ctx context.Context, chunk *ai.ModelResponseChunk) error {
	err := c.session.SendModelChunk(ctx, chunk)
	if err != nil && ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sendErr = err
		c.cancel()
	}
	return err
}

// beginIteration notes the round that the iteration before has finished.
func (c *call) beginIteration(ctx context.Context, p *ai.GenerateParams, next ai.GenerateNext) (*ai.ModelResponse, error) {
	var round []*ai.Message
	if p.Iteration > 0 {
		round = slices.Clone(p.Request.Messages[len(p.Request.Messages)-2:])
	}
	if p.Iteration == 1 && len(c.waiting) > 0 {
		round = append(round, c.waiting...)
		request := *p.Request
		request.Messages = slices.Clone(request.Messages)
		for _, m := range c.waiting {
			request.Messages = append(request.Messages, cloneMessage(m))
		}
		p.Request = &request
	}
	c.mu.Lock()
	c.rounds = append(c.rounds[:min(p.Iteration, len(c.rounds))], round) // Middleware may go back and retry.
	c.last, c.asking, c.results = nil, nil, map[toolID]*ai.MultipartToolResponse{}
	if n := len(p.Request.Messages); n > 0 {
		c.last = p.Request.Messages[n-1]
	}
	c.mu.Unlock()
	return next(ctx, p)
}

// noteAppended keeps the messages that middleware adds after a tool round, which
// is how Genkit's Filesystem delivers what a tool has read.
func (c *call) noteAppended(ctx context.Context, p *ai.GenerateParams, next ai.GenerateNext) (*ai.ModelResponse, error) {
	c.mu.Lock()
	if i := slices.Index(p.Request.Messages, c.last); i >= 0 && p.Iteration > 0 && p.Iteration == len(c.rounds)-1 {
		for _, m := range p.Request.Messages[i+1:] {
			c.rounds[p.Iteration] = append(c.rounds[p.Iteration], cloneMessage(m))
		}
		c.last = nil
	}
	c.mu.Unlock()
	return next(ctx, p)
}

// callModel adds the Extra to a copy of the request, which the loop never sees.
func (c *call) callModel(ctx context.Context, p *ai.ModelParams, next ai.ModelNext) (*ai.ModelResponse, error) {
	request := *p.Request
	request.Messages = withoutBlanks(c.extra.addTo(request.Messages))
	resp, err := c.ruled(next)(ctx, &ai.ModelParams{Request: &request, Callback: p.Callback})
	if err == nil && resp != nil {
		if resp.Request == nil {
			resp.Request = p.Request
		}
		c.mu.Lock()
		c.asking = resp.Message
		c.mu.Unlock()
	}
	return resp, err
}

// callTool notes each result, since Genkit drops those of a round that fails.
func (c *call) callTool(ctx context.Context, p *ai.ToolParams, next ai.ToolNext) (*ai.MultipartToolResponse, error) {
	id := toolID{p.Request.Name, p.Request.Ref}
	c.mu.Lock()
	if metadata, held := c.held[id]; held && c.resuming() {
		c.mu.Unlock()
		return nil, ai.NewToolInterruptError(metadata)
	}
	if c.ended {
		c.mu.Unlock()
		return nil, context.Canceled
	}
	results := c.results
	results[id] = nil // It has begun.
	c.tools.Add(1)
	c.mu.Unlock()
	defer c.tools.Done()

	c.announce(ctx, p.Request)
	result, err := runTool(ctx, p, next)
	c.mu.Lock()
	defer c.mu.Unlock()
	if paused, _ := ai.IsToolInterruptError(err); paused {
		delete(results, id)
	} else if err == nil {
		results[id] = result
	}
	return result, err
}

// runTool turns a panic into an error. Genkit runs a tool on a goroutine of its
// own, where a panic would end the process.
func runTool(ctx context.Context, p *ai.ToolParams, next ai.ToolNext) (_ *ai.MultipartToolResponse, err error) {
	defer func() {
		if r := recover(); r != nil {
			logger.Error(ctx, "a tool panicked", "tool", p.Request.Name, "panic", fmt.Sprint(r), "stack", string(debug.Stack()))
			err = status.Errorf(status.ErrPanic, "the tool panicked: %v", r)
		}
	}()
	return next(ctx, p)
}

// refused reports whether the first request was invalid as it stood, so that
// sending it again cannot help.
func (c *call) refused(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, _ := status.Classified(err)
	return name == status.InvalidArgument && c.paused == nil && len(c.rounds) <= 1 && c.asking == nil
}

// resuming reports whether the loop is still at the paused message.
func (c *call) resuming() bool { return c.paused != nil && len(c.rounds) <= 1 }

// transcript returns what the call adds to the history: after a resume, from the
// paused message on.
func (c *call) transcript(resp *ai.ModelResponse, err error) []*ai.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	messages := slices.Concat(c.rounds...)
	switch {
	case c.resuming() && isPause(resp):
		return slices.Concat([]*ai.Message{resp.Message}, c.waiting)
	case c.resuming():
		messages = slices.Concat(c.salvage(c.paused), c.waiting)
	case err != nil && c.asking != nil && c.anyFinished():
		messages = append(messages, c.salvage(cloneMessage(c.asking))...)
	}
	if (err == nil || isPause(resp)) && resp.Message != nil {
		messages = append(messages, resp.Message)
	}
	return messages
}

func (c *call) anyFinished() bool {
	for _, result := range c.results {
		if result != nil {
			return true
		}
	}
	return false
}

// salvage makes a round of a message whose tools were cut short. The round stays
// open only if some of its interrupts have yet to be answered.
func (c *call) salvage(m *ai.Message) []*ai.Message {
	round, open := []*ai.Message{m}, false
	for _, request := range unanswered(round) {
		_, held := c.held[idOf(request)]
		switch result, begun := c.results[idOf(request)]; {
		case isFinished(request):
		case held && c.resuming():
			open = true
		case result != nil:
			finish(request, result)
		case begun:
			finish(request, noResult(unknown))
		default:
			finish(request, noResult(notRun))
		}
	}
	if !open {
		round, _ = closeRounds(round)
	}
	return round
}
