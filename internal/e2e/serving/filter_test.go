package serving_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/exact"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

const secret = "hunter2"

type vault struct {
	Count int64  `json:"count"`
	Token string `json:"token,omitempty"`
}

type (
	vaultState = runtime.State[vault]
	chunk      = sessionrunner.AgentStreamChunk
)

// defineVault makes an agent that puts the secret in every part of its state.
func defineVault(name string, st store.Store) *runtime.Agent[vault] {
	return runtime.DefineCustomAgent(name, func(ctx context.Context, sess *sessionrunner.SessionRunner[vault]) (*sessionrunner.AgentResult, error) {
		err := sess.Run(ctx, func(context.Context, *sessionrunner.AgentInput, sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			for _, v := range []vault{{1, secret}, {1, secret + "!"}, {1<<53 + 1, secret}} {
				sess.UpdateCustom(func(vault) vault { return v })
			}
			sess.AddArtifacts(
				&sessionrunner.Artifact{Name: "private", Parts: []*ai.Part{ai.NewTextPart(secret)}},
				&sessionrunner.Artifact{Name: "report", Parts: []*ai.Part{ai.NewTextPart("fine")}})
			sess.AddMessages(ai.NewModelTextMessage("it is " + secret))
			return nil, nil
		})
		return sess.Result(), err
	}, st)
}

func censor(_ context.Context, s *vaultState) (*vaultState, error) {
	s.Custom.Token = ""
	s.Artifacts = slices.DeleteFunc(s.Artifacts, func(a *sessionrunner.Artifact) bool { return a.Name == "private" })
	for _, m := range s.Messages {
		m.Content[0].Text = strings.ReplaceAll(m.Content[0].Text, secret, "***")
	}
	return s, nil
}

func TestTheStateFilterCoversEveryWayOut(t *testing.T) {
	const custom = `{"count":9007199254740993}`
	for _, st := range []store.Store{memstore.New(), nil} {
		agent := defineVault("a", st)
		s := serve(t, agent.Handler(runtime.WithStateFilter(censor)))
		assert.NotContains(t, s.post("", turn("", "hi")).text(), secret)

		messages, final := s.stream(turn("", "hi")).frames()
		assert.NotContains(t, strings.Join(messages, "")+final, secret)
		require.Len(t, messages, 4, "two visible patches, one artifact and the turn's end")
		var doc json.RawMessage
		for _, frame := range messages[:2] {
			var m struct{ Message chunk }
			require.NoError(t, exact.Unmarshal([]byte(frame), &m))
			var err error
			doc, err = exact.Apply(doc, m.Message.CustomPatch)
			require.NoError(t, err)
		}
		assert.Equal(t, custom, string(doc))
		assert.Contains(t, messages[2], "report")

		output := resultIn[wire.Output](t, final)
		assert.Equal(t, "it is ***", output.Message.Text())
		assert.Len(t, output.Artifacts, 1)
		if st == nil {
			assert.Equal(t, custom, string(output.State.Custom))
			continue
		}
		for _, route := range []string{"/getSnapshot", "/waitForSnapshot"} {
			text := s.post(route, about("snapshotId", output.SnapshotID)).text()
			assert.Contains(t, text, custom)
			assert.NotContains(t, text, secret)
		}
		stored := serve(t, agent.Handler()).post("/getSnapshot", about("snapshotId", output.SnapshotID))
		assert.Equal(t, 3, strings.Count(stored.text(), secret))
	}
}

func TestAStateFilterMayWithholdEverything(t *testing.T) {
	nothing := func(context.Context, *runtime.State[any]) (*runtime.State[any], error) { return nil, nil }
	s := serve(t, defineVault("a", memstore.New()).Handler(runtime.WithStateFilter(nothing), runtime.WithStateFilter(censor)))
	assert.NotRegexp(t, "count|report|it is", s.stream(turn("s", "hi")).text())
	assert.Nil(t, s.post("/getSnapshot", about("sessionId", "s")).snapshot().State)
}

func TestABrokenStateFilterFailsClosed(t *testing.T) {
	for _, filter := range []func(context.Context, *vaultState) (*vaultState, error){
		func(_ context.Context, s *vaultState) (*vaultState, error) { return s, errors.New(secret) },
		func(context.Context, *vaultState) (*vaultState, error) { panic(secret) },
	} {
		s := serve(t, defineVault("a", memstore.New()).Handler(runtime.WithStateFilter(filter)))
		for _, r := range []response{s.post("", turn("s", "hi")), s.post("/getSnapshot", about("sessionId", "s"))} {
			assert.Equal(t, http.StatusInternalServerError, r.code)
			assert.NotContains(t, r.text(), secret)
		}
		messages, final := s.stream(turn("s", "hi")).frames()
		assert.Empty(t, messages)
		assert.Contains(t, final, `{"error":{"status":"INTERNAL"`)
		assert.NotContains(t, final, secret)
	}
}

func TestTheChunkFilterChangesDropsAndFailsClosed(t *testing.T) {
	seen := make(chan struct{})
	agent := define(t, func(ctx context.Context, sess *sessionrunner.Session, last string) error {
		_ = errors.Join(say(ctx, sess, "shout"), say(ctx, sess, "drop"))
		<-seen // So the dropped chunk did not hold back the one before it.
		_ = say(ctx, sess, last)
		<-ctx.Done()
		return ctx.Err()
	}, memstore.New())
	s := serve(t, agent.Handler(runtime.WithKeepAlive(0), runtime.WithChunkFilter(func(_ context.Context, c *chunk) (*chunk, error) {
		switch part := c.ModelChunk.Content[0]; part.Text {
		case "shout":
			part.Text = "SHOUT"
			return c, nil
		case "drop":
			return nil, nil
		case "fail":
			return c, errors.New(secret)
		}
		panic(secret)
	})))
	for _, last := range []string{"fail", "panic"} {
		r := s.stream(turn(last, last))
		assert.Contains(t, r.frame(), "SHOUT")
		seen <- struct{}{}
		messages, final := r.frames()
		assert.Empty(t, messages)
		assert.Contains(t, final, `{"error":{"status":"INTERNAL"`)
		assert.NotContains(t, final, secret)
		assert.EqualValues(t, "aborted", s.post("/getSnapshot", about("sessionId", last)).snapshot().Status)
	}
}
