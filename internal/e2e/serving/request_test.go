package serving_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// chunked hides the length of a body.
func chunked(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestUnusualRequestsWorkAsTheCleanOne(t *testing.T) {
	s := serve(t, define(t, echo, memstore.New()).Handler())
	const text = "日本語 🙂"
	body := turn("", text)
	for name, c := range map[string]struct {
		response
		streams bool
	}{
		"clean":    {s.post("", body), false},
		"chunked":  {s.open("", chunked(body)), false},
		"BOM":      {s.post("", "\uFEFF"+body), false},
		"query":    {s.stream(body), true},
		"list":     {s.post("", body, "Accept", "text/event-stream, */*"), true},
		"lines":    {s.post("", body, "Accept", "*/*", "Accept", "Text/Event-Stream ; q=0.5"), true},
		"declined": {s.post("", body, "Accept", "text/event-stream;q=0, */*"), false},
	} {
		assert.Equal(t, c.streams, c.header.Get("Content-Type") == "text/event-stream", name)
		assert.Equal(t, wire.FeatureSerial, c.header.Get(wire.HeaderFeatures), name)
		assert.Equal(t, text, c.output().Message.Text(), name)
	}
}

func TestBadRequestsNameTheCauseAndStoreNothing(t *testing.T) {
	s := serve(t, define(t, echo, memstore.New()).Handler())
	nested := func(depth int) string {
		return strings.Replace(turn("s", "[[{"), `"content"`, `"metadata":{"x":`+strings.Repeat("[", depth-4)+strings.Repeat("]", depth-4)+`},"content"`, 1)
	}
	for _, c := range []struct {
		response
		reason, want string
	}{
		{s.post("", ""), "INVALID_INPUT", "must be a JSON object"},
		{s.post("", `{"data":`), "INVALID_INPUT", "unexpected EOF"},
		{s.post("", turn("s", "hi")+"}"), "INVALID_INPUT", "more after"},
		{s.post("", `{"sessionId":"s","data":{}}`), "INVALID_INPUT", `unknown field "sessionId"`},
		{s.post("", `{"init":{"sessionId":"s"}}`), "INVALID_INPUT", "input is missing"},
		{s.post("", strings.Replace(turn("s", "hi"), `"content"`, `"role":"system","content"`, 1)), "INVALID_INPUT", `not "system"`},
		{s.post("", strings.Replace(turn("s", "hi"), `"s"`, "\"s\xff\"", 1)), "INVALID_INPUT", "not valid UTF-8"},
		{s.post("", strings.Replace(turn("s", "hi"), `"s"`, `"s\ud800"`, 1)), "INVALID_ID", "not valid UTF-8"},
		{s.post("", nested(101)), "TOO_LARGE", "depth of 100"},
		{s.post("", turn("s", "hi"), "Content-Encoding", "gzip"), "INVALID_INPUT", "uncompressed"},
		{s.post("", turn("s", "hi"), wire.HeaderBusy, "barge"), "INVALID_INPUT", "queue, reject or preempt"},
	} {
		assert.Equal(t, http.StatusBadRequest, c.code, c.want)
		assert.Equal(t, "INVALID_ARGUMENT", c.header.Get(wire.HeaderStatus), c.want)
		assert.Equal(t, c.reason, c.header.Get(wire.HeaderReason), c.want)
		assert.Equal(t, "nosniff", c.header.Get("X-Content-Type-Options"))
		assert.Equal(t, wire.FeatureSerial, c.header.Get(wire.HeaderFeatures))
		assert.Contains(t, c.text(), c.want)
	}
	for _, id := range []string{"s", "s\uFFFD"} {
		assert.Equal(t, http.StatusNotFound, s.post("/getSnapshot", about("sessionId", id)).code)
	}
	assert.Nil(t, s.post("", nested(100)).output().Error)

	_, final := s.stream(`{"data":{"message":{}}}`).frames()
	assert.JSONEq(t, `{"error":{"status":"INVALID_ARGUMENT","message":"invalid input: the message has no content","details":{"reason":"INVALID_INPUT"}}}`, final)
}

func TestAHugeBodyIsRefusedBeforeItIsSent(t *testing.T) {
	server := httptest.NewServer(define(t, echo, memstore.New()).Handler())
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /agents/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", 50<<20)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusRequestEntityTooLarge, resp.StatusCode)
	assert.Contains(t, string(text), "it has 52428800 bytes, and the limit is 16777216")
}

func TestTheBodyLimitIsExact(t *testing.T) {
	body := turn("s", "hi")
	s := serve(t, define(t, echo, memstore.New()).Handler(runtime.WithMaxBodyBytes(len(body))))
	for _, r := range []response{s.post("", body+" "), s.open("", chunked(body+" "))} {
		assert.Equal(t, http.StatusRequestEntityTooLarge, r.code)
		assert.Equal(t, "TOO_LARGE", r.header.Get(wire.HeaderReason))
	}
	assert.Equal(t, http.StatusNotFound, s.post("/getSnapshot", about("sessionId", "s")).code)
	assert.Nil(t, s.post("", body).output().Error)
	assert.Nil(t, s.open("", chunked(body)).output().Error)
}

func FuzzRequest(f *testing.F) {
	for i, seed := range []string{
		turn("s", "hi"), about("sessionId", "s"), about("snapshotId", "x"), `{"data":{"sessionId":"s","key":"k"}}`, detached("s", "é"),
		`{"data":{"resume":{"respond":[{"toolResponse":{"name":"a"}}],"restart":[{"toolRequest":{"name":"a"}}]}}}`,
		"\uFEFF" + `{"data":{"message":{"content":[{"data":1e400}]}}}`,
		`{"data":{},"init":{"state":{"custom":{"n":9007199254740993},"messages":[{"role":"user","content":[{"text":"x"}]}],"artifacts":[{"name":"turnloop:slots","parts":[{"text":"{}"}]}]}}}`,
	} {
		for _, route := range []int{0, i % 4, 4, 8, 12} {
			f.Add([]byte(seed), uint8(route))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte, route uint8) {
		agent, streams := define(t, echo, memstore.New()), route&4 != 0
		if route&8 != 0 {
			agent = define(t, echo, nil)
		}
		path := []string{"", "/getSnapshot", "/waitForSnapshot", "/abort"}[route%4]
		w := httptest.NewRecorder()
		agent.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, fmt.Sprintf("/agents/a%s?stream=%t", path, streams), bytes.NewReader(body)))

		require.Less(t, w.Code, http.StatusInternalServerError, w.Body.String())
		if w.Code != http.StatusOK {
			require.NotEmpty(t, w.Header().Get(wire.HeaderStatus))
			return
		}
		final := w.Body.String()
		if streams {
			_, final = response{t: t, body: bufio.NewReader(w.Body)}.frames()
		}
		var end struct {
			Error  struct{ Status string }
			Result struct{ Error struct{ Status string } }
		}
		require.NoError(t, json.Unmarshal([]byte(final), &end))
		require.NotContains(t, []string{end.Error.Status, end.Result.Error.Status}, "INTERNAL", final)
	})
}
