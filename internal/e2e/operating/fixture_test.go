package operating_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

const patience = time.Minute

var (
	ref       = admin.Ref{Agent: "agent", ID: "s"}
	inSession = chat.WithSessionID(ref.ID)
)

// instance is an agent that replies with the session's first message. Given
// "hold" it waits to be stopped or let go, and then returns its work.
type instance struct {
	*runtime.Agent[any]
	holding, letGo chan struct{}
}

func start(t testing.TB, st store.Store, opts ...runtime.Option) *instance {
	i := &instance{holding: make(chan struct{}, 8), letGo: make(chan struct{})}
	i.Agent = runtime.DefineAgent(ref.Agent, i.turn, st, opts...)
	t.Cleanup(func() { _ = i.Shutdown(t.Context()) }) // The context has ended, so this stops what still runs.
	return i
}

func (i *instance) turn(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	turn.Session.AddMessages(ai.NewModelTextMessage(turn.Session.Messages()[0].Text()))
	switch in.Message.Text() {
	case "fail":
		return nil, errors.New("boom")
	case "hold":
		i.holding <- struct{}{}
		select {
		case <-i.letGo:
		case <-ctx.Done():
		}
	}
	return &sessionrunner.TurnResult{}, ctx.Err()
}

func (i *instance) send(t testing.TB, text string, opts ...chat.SendOption) *chat.Response[any] {
	t.Helper()
	reply, err := i.Chat(inSession).Send(t.Context(), text, opts...)
	require.NoError(t, err)
	return reply
}

// hold returns once a turn holds the session.
func (i *instance) hold(t testing.TB, opts ...chat.SendOption) (outcome <-chan error) {
	ended := make(chan error, 1)
	go func() {
		_, err := i.Chat(inSession).Send(t.Context(), "hold", opts...)
		ended <- err
	}()
	<-i.holding
	return ended
}

func operator(st store.Store) *admin.Admin { return admin.New(st.(store.Catalog)) }

func listed(t testing.TB, st store.Store) []admin.Session {
	t.Helper()
	page, _, err := operator(st).Sessions(t.Context(), admin.Query{})
	require.NoError(t, err)
	return page
}
