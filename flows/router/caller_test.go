package router_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/core/tracing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows/router"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

// bothWays runs test in process and over HTTP, as the user "owner-1".
func bothWays(t *testing.T, h sessionrunner.TurnHandler, test func(context.Context, *testing.T, *chat.Chat[any])) {
	t.Helper()
	r := newRig(t)
	agent := r.agent(r.router(byLetter(0), router.Member{Name: "A", Handler: h}), runtime.WithOwner(func(ctx context.Context) (string, error) {
		return fmt.Sprint(core.FromContext(ctx)["user"]), nil
	}))
	server := httptest.NewServer(agent.Handler(runtime.WithContextProviders(func(_ context.Context, req core.RequestData) (core.ActionContext, error) {
		return core.ActionContext{"user": req.Headers["x-user"]}, nil
	})))
	defer server.Close()
	t.Run("in process", func(t *testing.T) {
		test(core.WithActionContext(t.Context(), core.ActionContext{"user": "owner-1"}), t, agent.Chat())
	})
	t.Run("over HTTP", func(t *testing.T) {
		test(t.Context(), t, chat.Remote[any](server.URL+"/agents/agent", chat.WithHTTPClient(server.Client()), chat.WithHeader("X-User", "owner-1")))
	})
}

func TestMembersKnowTheirCaller(t *testing.T) {
	bothWays(t, func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		assert.Regexp(t, `\{runTurn-1,[^}]*\}/\{a,[^}]*\}$`, tracing.SpanPath(ctx))
		turn.Session.AddMessages(ai.NewModelTextMessage(fmt.Sprintln(turn.Session.Owner(), turn.Session.ID(), core.FromContext(ctx)["user"], in.Message.Metadata["lang"])))
		return &sessionrunner.TurnResult{}, nil
	}, func(ctx context.Context, t *testing.T, c *chat.Chat[any]) {
		reply, err := c.SendInput(ctx, &sessionrunner.AgentInput{Message: ai.NewUserMessageWithMetadata(map[string]any{"lang": "fr"}, ai.NewTextPart("a"))})
		require.NoError(t, err)
		assert.Equal(t, "owner-1 "+reply.SessionID+" owner-1 fr\n", reply.Text())
	})
}

func TestChunksTellEventsApart(t *testing.T) {
	type event struct {
		author, thinking, text, problem string
		calls                           []*ai.ToolRequest
		widget                          *chat.Widget
		final                           bool
	}
	bothWays(t, func(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		s := turn.Session
		for _, err := range []error{s.SendWidget(ctx, "", 1), s.SendWidget(ctx, "map", func() {}), s.SendToolCall(ctx, "", 1), s.SendProblem(ctx, ""), s.SendAuthor(ctx, "")} {
			assert.ErrorIs(t, err, chat.ErrInvalidInput)
		}
		return nil, errors.Join(s.SendThinking(ctx, "hm"), s.SendToolCall(ctx, "find", "x"), s.SendWidget(ctx, "map", struct{ Zoom int }{3}), s.SendProblem(ctx, "slow"), s.SendText(ctx, "done"))
	}, func(ctx context.Context, t *testing.T, c *chat.Chat[any]) {
		var events []event
		for chunk, err := range c.SendStream(ctx, "a") {
			require.NoError(t, err)
			events = append(events, event{chunk.Author(), chunk.Reasoning(), chunk.Text(), chunk.Problem(), chunk.ToolCalls(), chunk.Widget(), chunk.Response != nil})
		}
		assert.Equal(t, []event{
			{author: "a"}, {thinking: "hm"}, {calls: []*ai.ToolRequest{{Name: "find", Input: "x"}}},
			{widget: &chat.Widget{Name: "map", Data: map[string]any{"Zoom": 3.0}}}, {problem: "slow"}, {text: "done"}, {final: true},
		}, events)
		snapshot, err := c.Snapshot(ctx)
		require.NoError(t, err)
		assert.Len(t, snapshot.Messages, 1, "no event is stored")
	})
}
