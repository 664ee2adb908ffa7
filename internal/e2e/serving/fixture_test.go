package serving_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

const keepAlive = `{"message":{}}`

// act is the body of a turn.
type act = func(ctx context.Context, sess *sessionrunner.Session, text string) error

func say(ctx context.Context, sess *sessionrunner.Session, text string) error {
	return sess.SendModelChunk(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{ai.NewTextPart(text)}})
}

func echo(ctx context.Context, sess *sessionrunner.Session, text string) error {
	sess.AddMessages(ai.NewModelTextMessage(text))
	return say(ctx, sess, text)
}

// define makes the agent "a". A turn that fails leaves a snapshot.
func define(t testing.TB, do act, st store.Store, opts ...runtime.Option) *runtime.Agent[any] {
	agent := runtime.DefineAgent("a", func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		return &sessionrunner.TurnResult{}, do(ctx, turn.Session, in.Message.Text())
	}, st, opts...)
	t.Cleanup(func() { assert.NoError(t, agent.Shutdown(context.Background())) })
	return agent
}

// site is a client of one agent.
type site struct {
	t      testing.TB
	client *http.Client
	url    string
}

func serve(t testing.TB, h http.Handler) site {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return site{t, server.Client(), server.URL + "/agents/a"}
}

func turn(sessionID, text string) string {
	return fmt.Sprintf(`{"init":{"sessionId":%q},"data":{"message":{"content":[{"text":%q}]}}}`, sessionID, text)
}

func detached(sessionID, text string) string {
	return strings.Replace(turn(sessionID, text), `"data":{`, `"data":{"detach":true,`, 1)
}

func about(field, id string) string { return fmt.Sprintf(`{"data":{%q:%q}}`, field, id) }

// response is one whose body is still to be read.
type response struct {
	t      testing.TB
	code   int
	header http.Header
	body   *bufio.Reader
	hangUp func() error
}

// open takes headers as pairs of name and value.
func (s site) open(path string, body io.Reader, headers ...string) response {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+path, body)
	require.NoError(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	resp, err := s.client.Do(req)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { resp.Body.Close() })
	return response{s.t, resp.StatusCode, resp.Header, bufio.NewReader(resp.Body), resp.Body.Close}
}

func (s site) post(path, body string, headers ...string) response {
	s.t.Helper()
	return s.open(path, strings.NewReader(body), headers...)
}

func (s site) stream(body string) response { return s.post("?stream=true", body) }

func (r response) text() string {
	r.t.Helper()
	data, err := io.ReadAll(r.body)
	require.NoError(r.t, err)
	return string(data)
}

// frame returns the JSON of the next frame, or "" at the end.
func (r response) frame() string {
	r.t.Helper()
	line, err := r.body.ReadString('\n')
	if line == "" {
		require.ErrorIs(r.t, err, io.EOF)
		return ""
	}
	blank, _ := r.body.ReadString('\n')
	require.Regexp(r.t, `^data: [ -\x7f]+\n\n$`, line+blank)
	return strings.TrimSpace(strings.TrimPrefix(line, "data: "))
}

// frames returns the rest of the stream without its keep-alives.
func (r response) frames() (messages []string, final string) {
	r.t.Helper()
	for frame := r.frame(); frame != ""; frame = r.frame() {
		require.Empty(r.t, final, "a frame follows the last")
		if !strings.HasPrefix(frame, `{"message":`) {
			final = frame
		} else if frame != keepAlive {
			messages = append(messages, frame)
		}
	}
	require.NotEmpty(r.t, final, "the stream has no result and no error")
	return messages, final
}

func (r response) output() *wire.Output {
	r.t.Helper()
	if r.header.Get("Content-Type") == "text/event-stream" {
		_, final := r.frames()
		return resultIn[wire.Output](r.t, final)
	}
	return resultIn[wire.Output](r.t, r.text())
}

func (r response) snapshot() *wire.Snapshot { return resultIn[wire.Snapshot](r.t, r.text()) }

func resultIn[T any](t testing.TB, text string) *T {
	t.Helper()
	var body struct{ Result *T }
	require.NoError(t, json.Unmarshal([]byte(text), &body), text)
	require.NotNil(t, body.Result, text)
	return body.Result
}
