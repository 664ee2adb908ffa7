package streams_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

type notes struct {
	Count  int    `json:"count"`
	Secret string `json:"secret,omitempty"`
}

type opener = func() store.Store

func onEachBackend(t *testing.T, test func(*testing.T, opener)) {
	t.Parallel()
	backends.Run(t, test)
}

// fleet is three instances of an agent. Given "N", a turn streams the numbers
// below N. Given "N wait" or "N keep", it then waits for the gate. Given "N count", it
// counts in its custom state instead.
type fleet struct {
	t       *testing.T
	agents  []*runtime.Agent[notes]
	servers []*httptest.Server
	runs    atomic.Int32
	gate    chan struct{}
	waiting chan struct{}
	stopped chan struct{}
}

func newFleet(t *testing.T, open opener, agentOpts []runtime.Option, opts ...runtime.HandlerOption) *fleet {
	f := &fleet{t: t, gate: make(chan struct{}), waiting: make(chan struct{}, 16), stopped: make(chan struct{}, 16)}
	for range 3 {
		agent := runtime.DefineCustomAgent("a", sessionrunner.Loop[notes](f.turn), open(), agentOpts...)
		server := httptest.NewServer(agent.Handler(opts...))
		f.agents, f.servers = append(f.agents, agent), append(f.servers, server)
		t.Cleanup(func() {
			halt(agent)
			server.Close()
		})
	}
	return f
}

// halt shuts an instance down without draining it.
func halt(agent *runtime.Agent[notes]) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = agent.Shutdown(ctx)
}

func (f *fleet) turn(ctx context.Context, in *sessionrunner.AgentInput, _ sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	f.runs.Add(1)
	sess, err := sessionrunner.FromContext[notes](ctx)
	if err != nil {
		return nil, err
	}
	count, mode, _ := strings.Cut(in.Message.Text(), " ")
	n, _ := strconv.Atoi(count)
	for i, text := range numbers(n) {
		if mode == "count" {
			sess.UpdateCustom(func(notes) notes { return notes{Count: i + 1, Secret: "hidden" + text} })
		} else if err := sess.SendModelChunk(ctx, &ai.ModelResponseChunk{Content: []*ai.Part{ai.NewTextPart(text)}}); err != nil {
			return nil, err
		}
	}
	if mode == "wait" || mode == "keep" {
		f.waiting <- struct{}{}
		select {
		case <-f.gate:
		case <-ctx.Done():
			f.stopped <- struct{}{}
			if mode == "keep" { // Then the aborted turn is saved.
				return &sessionrunner.TurnResult{}, ctx.Err()
			}
			return nil, ctx.Err()
		}
	}
	sess.AddMessages(ai.NewModelTextMessage("done"))
	return nil, nil
}

func numbers(n int) (all []string) {
	for i := range n {
		all = append(all, strconv.Itoa(i))
	}
	return all
}

// hop may answer a request in the network's place, or spoil its response.
// Posts to the agent's own route count from 1; any other request is 0.
type hop = func(n int, r *http.Request, pass func() (*http.Response, error)) (*http.Response, error)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// chat returns a chat whose posts go to one instance after another.
func (f *fleet) chat(via hop, opts ...chat.Option) *chat.Chat[notes] {
	var posts atomic.Int32
	client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		n := 0
		if r.Method == http.MethodPost && r.URL.Path == "/agents/a" {
			n = int(posts.Add(1))
		}
		server := f.servers[(n+2)%3]
		r = r.Clone(r.Context())
		r.URL.Host = server.Listener.Addr().String()
		pass := func() (*http.Response, error) { return server.Client().Transport.RoundTrip(r) }
		if via == nil {
			return pass()
		}
		return via(n, r, pass)
	})}
	quick := chat.WithRetries(chat.Retries{MinDelay: time.Millisecond, MaxDelay: 10 * time.Millisecond})
	return chat.Remote[notes](f.servers[0].URL+"/agents/a", append([]chat.Option{chat.WithHTTPClient(client), quick}, opts...)...)
}

type body struct {
	io.Reader
	io.Closer
}

// cutAfter ends a response early.
func cutAfter(bytes int, pass func() (*http.Response, error)) (*http.Response, error) {
	resp, err := pass()
	if err == nil {
		resp.Body = body{io.LimitReader(resp.Body, int64(bytes)), resp.Body}
	}
	return resp, err
}

func page(code int) (*http.Response, error) {
	return &http.Response{StatusCode: code, Header: http.Header{}, Body: http.NoBody}, nil
}

func collect(stream iter.Seq2[*chat.Chunk[notes], error]) (texts []string, reply *chat.Response[notes], err error) {
	for chunk, chunkErr := range stream {
		if err = chunkErr; chunk.Text() != "" {
			texts = append(texts, chunk.Text())
		} else if chunk != nil {
			reply = chunk.Response
		}
	}
	return texts, reply, err
}

func (f *fleet) history(sessionID string) (texts []string) {
	snapshot, err := f.agents[2].Chat(chat.WithSessionID(sessionID)).Snapshot(f.t.Context())
	require.NoError(f.t, err)
	for _, m := range snapshot.Messages {
		texts = append(texts, m.Text())
	}
	return texts
}

// stream is a response as any HTTP client sees it.
type stream struct {
	t      *testing.T
	code   int
	id     string
	hangUp func() error
	lines  *bufio.Scanner
}

type frame struct {
	Message json.RawMessage
	Result  *wire.Output
	Error   json.RawMessage
	wire.Cursor
}

// post sends text to session "s" on an instance. Headers are pairs of name and value.
func (f *fleet) post(instance int, text string, headers ...string) stream {
	data := `{"init":{"sessionId":"s"},"data":{"message":{"content":[{"text":"` + text + `"}]}}}`
	req, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.servers[instance].URL+"/agents/a?stream=true", strings.NewReader(data))
	require.NoError(f.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	resp, err := f.servers[instance].Client().Do(req)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { assert.NoError(f.t, resp.Body.Close()) })
	return stream{f.t, resp.StatusCode, resp.Header.Get(wire.HeaderStreamID), resp.Body.Close, bufio.NewScanner(resp.Body)}
}

func (s stream) next() (f frame) {
	s.t.Helper()
	for s.lines.Scan() {
		if data, ok := strings.CutPrefix(s.lines.Text(), "data: "); ok && data != `{"message":{}}` {
			require.NoError(s.t, json.Unmarshal([]byte(data), &f))
			return f
		}
	}
	require.FailNow(s.t, "the stream has no result and no error")
	return f
}

// rest returns the text of the remaining chunks, and the last frame.
func (s stream) rest() (texts []string, last frame) {
	s.t.Helper()
	for last = s.next(); last.Message != nil; last = s.next() {
		chunk, err := wire.DecodeChunk(last.Message)
		require.NoError(s.t, err)
		if chunk.ModelChunk != nil {
			texts = append(texts, chunk.ModelChunk.Text())
		}
	}
	return texts, last
}
