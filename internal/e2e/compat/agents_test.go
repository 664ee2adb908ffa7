package compat_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/flows/memory"
	"github.com/turnloop-go/turnloop/flows/router"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

const (
	owner    = "team/ü {1}"
	decades  = 80 * 365 * 24 * time.Hour
	patience = 30 * time.Second // Matters only to a test that fails.
)

// firstDay is what the agents' clock starts at.
var firstDay = time.Date(2020, 2, 29, 12, 0, 0, 123456000, time.UTC)

type profile struct {
	Member int64  `json:"member"`
	City   string `json:"city"`
}

// agents write the fixtures and continue them. What they are called, and what
// they make of the words in the old fixtures, must stay as it is.
type agents struct {
	t       *testing.T
	store   store.Store
	minutes atomic.Int64 // On their clock.
	charges atomic.Int64 // How often a job's step has run.
	defined []*runtime.Agent[ledger]
}

func lasting(opts ...runtime.Option) []runtime.Option {
	return append(opts, runtime.WithKeyTTL(decades), runtime.WithStreamTTL(decades))
}

func owned(context.Context) (string, error) { return owner, nil }

func (a *agents) define(name string, h sessionrunner.TurnHandler, opts ...runtime.Option) *runtime.Agent[ledger] {
	now := func() time.Time { return firstDay.Add(time.Duration(a.minutes.Load()) * time.Minute) }
	agent := runtime.DefineCustomAgent(name, sessionrunner.Loop[ledger](h), a.store, lasting(append(opts, runtime.WithClock(now))...)...)
	a.defined = append(a.defined, agent)
	a.t.Cleanup(a.shutdown)
	return agent
}

func (a *agents) shutdown() {
	for _, agent := range a.defined {
		assert.NoError(a.t, agent.Shutdown(context.Background()))
	}
	a.defined = nil
}

func (a *agents) clerkTurn() sessionrunner.TurnHandler {
	charge := func(string) string { return fmt.Sprint("receipt ", a.charges.Add(1)) }
	return clerk{charge: charge, afterStep: func(context.Context) {}}.turn
}

func (a *agents) clerk() *runtime.Agent[ledger] {
	if a.store == nil {
		return a.define("clerk", a.clerkTurn())
	}
	return a.define("clerk", a.clerkTurn(), runtime.WithOwner(owned))
}

// worker takes over the dead run as soon as it is defined.
func (a *agents) worker() *runtime.Agent[ledger] {
	return a.define("worker", a.clerkTurn(), runtime.WithOwner(owned), runtime.WithTakeover(2))
}

func (a *agents) kiosk() *runtime.Agent[ledger] {
	return a.define("kiosk", a.clerkTurn(), runtime.WithIdleTTL(decades))
}

// coach learns a profile, and summarizes the stored history.
func (a *agents) coach() (*runtime.Agent[ledger], *memory.Provider[profile]) {
	g := genkit.Init(a.t.Context())
	facts := memory.Facts[profile](g, "profile", model(g, func(last *ai.Message) *ai.Part {
		switch {
		case strings.Contains(last.Text(), "I live in Oslo"):
			return ai.NewTextPart(`{"city":"Oslo"}`)
		case strings.Contains(last.Text(), "I am a member"):
			return ai.NewTextPart(fmt.Sprintf(`{"member":%d}`, big))
		}
		return ai.NewTextPart(`{}`)
	}))
	return a.define("coach", memory.With(summarized(), facts)), facts
}

// desk routes by a message's first word. Its diary summarizes inside a scope.
func (a *agents) desk() *runtime.Agent[ledger] {
	g := genkit.Init(a.t.Context())
	refund := genkit.DefineTool(g, "refund", "Pays back.", func(ctx *ai.ToolContext, in struct {
		Order string `json:"order"`
	}) (string, error) {
		if !ctx.IsResumed() {
			return "", ctx.Interrupt(&ai.InterruptOptions{Metadata: map[string]any{"why": "approval"}})
		}
		return "refunded " + in.Order, nil
	})
	billing := flows.Model(g, ai.WithTools(refund), model(g, func(last *ai.Message) *ai.Part {
		if last.Role == ai.RoleTool {
			return ai.NewTextPart(fmt.Sprint(last.Content[0].ToolResponse.Output))
		}
		return ai.NewToolRequestPart(&ai.ToolRequest{Name: "refund", Ref: "r1", Input: map[string]any{"order": "A7"}})
	}))
	h, err := router.New(router.Config{
		Members: []router.Member{
			{Name: "Diary", Handler: summarized()},
			{Name: "Billing", Handler: billing},
			{Name: "Discreet", Handler: billing, Unsaved: true},
		},
		Classifier: func(_ context.Context, req router.Request) (string, error) {
			return strings.Fields(req.Message.Text())[0], nil
		},
	})
	require.NoError(a.t, err)
	return a.define("desk", h)
}

func model(g *genkit.Genkit, answer func(last *ai.Message) *ai.Part) ai.GenerateOption {
	supports := &ai.ModelSupports{Multiturn: true, SystemRole: true, Tools: true}
	return ai.WithModel(genkit.DefineModelAction(g, "test/model", &ai.ModelOptions{Supports: supports},
		func(_ context.Context, req *ai.ModelRequest, _ any, _ ai.ModelStreamCallback) (*ai.ModelResponse, error) {
			reply := ai.NewMessage(ai.RoleModel, nil, answer(req.Messages[len(req.Messages)-1]))
			return &ai.ModelResponse{Request: req, Message: reply, FinishReason: ai.FinishReasonStop}, nil
		}))
}

// summarized says how many messages it sees, and how many of them are summaries.
// A summary is written at the fourth message, and not again at the fifth.
func summarized() sessionrunner.TurnHandler {
	look := func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		summaries := 0
		for _, m := range turn.Session.Messages() {
			if memory.IsSummary(m) {
				summaries++
			}
		}
		return say(turn.Session, "%d messages, %d summary", turn.Session.MessageCount(), summaries)
	}
	write := func(_ context.Context, old []*ai.Message) (string, error) {
		return fmt.Sprintf("%d old messages", len(old)), nil
	}
	return memory.Summarize(look, write, memory.Messages(6), memory.Messages(1))
}
