package serving_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// Middleware wraps a ResponseWriter in these ways.
type (
	opaque     struct{ http.ResponseWriter }
	flushing   struct{ http.ResponseWriter }
	unwrapping struct{ http.ResponseWriter }
)

func (w flushing) Flush()                        { w.ResponseWriter.(http.Flusher).Flush() }
func (w unwrapping) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func behind[W interface {
	~struct{ http.ResponseWriter }
	http.ResponseWriter
}](h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(W{w}, r) })
}

func serveOver(t *testing.T, http2 bool, config *http.Server) site {
	server := httptest.NewUnstartedServer(nil)
	server.Config, server.EnableHTTP2 = config, http2
	if http2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return site{t, server.Client(), server.URL + "/agents/a"}
}

// held is a turn that says its text, and ends when it is told to.
func held(finish <-chan struct{}) act {
	return func(ctx context.Context, sess *sessionrunner.Session, text string) error {
		if err := echo(ctx, sess, text); err != nil || text == "quick" {
			return err
		}
		select {
		case <-finish:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestAClientThatStopsReadingLosesItsTurn(t *testing.T) {
	for name, c := range map[string]struct {
		wrap  func(http.Handler) http.Handler
		http2 bool
	}{"HTTP/1": {behind[unwrapping], false}, "HTTP/2": {behind[unwrapping], true}, "no deadlines": {behind[flushing], false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const flood = 128 << 20
			var sent atomic.Int64
			stopped := make(chan error, 1)
			agent := define(t, func(ctx context.Context, sess *sessionrunner.Session, text string) (err error) {
				if text != "flood" {
					return echo(ctx, sess, text)
				}
				for piece := strings.Repeat("x", 16<<10); err == nil && sent.Add(int64(len(piece))) < flood; {
					err = say(ctx, sess, piece)
				}
				stopped <- err
				return err
			}, memstore.New())
			s := serveOver(t, c.http2, &http.Server{Handler: c.wrap(agent.Handler(runtime.WithWriteTimeout(time.Second)))})
			s.stream(turn("s", "flood")) // Never read.

			require.Error(t, <-stopped)
			assert.Less(t, sent.Load(), int64(flood/2), "no more than the connection's buffers hold")
			assert.Equal(t, "next", serve(t, agent.Handler()).post("", turn("s", "next")).output().Message.Text())
		})
	}
}

func TestAStreamOutlastsTheServersTimeouts(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP/1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			finish := make(chan struct{})
			h := define(t, held(finish), nil).Handler(runtime.WithKeepAlive(3*time.Second), runtime.WithWriteTimeout(2*time.Second))
			r := serveOver(t, http2, &http.Server{Handler: behind[unwrapping](h), WriteTimeout: 2 * time.Second, ReadTimeout: 2 * time.Second}).stream(turn("", "hi"))
			for frame := r.frame(); frame != keepAlive; frame = r.frame() {
				require.NotEmpty(t, frame)
			}
			close(finish)
			assert.EqualValues(t, "stop", r.output().FinishReason)
		})
	}
}

func TestAWriterThatCannotFlushStillGetsTheWholeStream(t *testing.T) {
	messages, final := serve(t, behind[opaque](define(t, echo, nil).Handler())).stream(turn("", "hi")).frames()
	assert.Len(t, messages, 2)
	assert.Contains(t, final, `"finishReason":"stop"`)
}

func TestBusyPoliciesAndHangingUp(t *testing.T) {
	s := serve(t, define(t, held(nil), memstore.New()).Handler(runtime.WithKeepAlive(0)))
	first := s.stream(turn("s", "first"))
	require.Contains(t, first.frame(), "first")
	rejected := s.post("", turn("s", "quick"), wire.HeaderBusy, "reject")
	assert.Equal(t, http.StatusConflict, rejected.code)
	assert.Equal(t, "BUSY", rejected.header.Get(wire.HeaderReason))

	second := s.post("?stream=true", turn("s", "second"), wire.HeaderBusy, "preempt")
	require.Contains(t, second.frame(), "second")
	assert.EqualValues(t, "aborted", first.output().FinishReason)

	queued := s.stream(turn("s", "quick")) // Its headers come before its turn.
	require.NoError(t, second.hangUp())
	assert.EqualValues(t, "stop", queued.output().FinishReason)
}

func TestALongWaitIsKeptAlive(t *testing.T) {
	finish := make(chan struct{})
	s := serve(t, define(t, held(finish), memstore.New()).Handler(runtime.WithKeepAlive(5*time.Millisecond)))
	run := about("snapshotId", s.post("", detached("s", "hi")).output().SnapshotID)
	plain, streamed := s.post("/waitForSnapshot", run), s.post("/waitForSnapshot?stream=true", run)
	padding, _ := plain.body.Peek(3)
	assert.Equal(t, "\n\n\n", string(padding))
	assert.JSONEq(t, keepAlive, streamed.frame())
	close(finish)
	assert.EqualValues(t, "completed", plain.snapshot().Status)
	_, final := streamed.frames()
	assert.EqualValues(t, "completed", resultIn[wire.Snapshot](t, final).Status)
}

func BenchmarkChunks(b *testing.B) {
	s := serve(b, define(b, func(ctx context.Context, sess *sessionrunner.Session, _ string) (err error) {
		for i := 0; i < b.N && err == nil; i++ {
			err = say(ctx, sess, "a few words ")
		}
		return err
	}, memstore.New()).Handler())
	b.ResetTimer()
	_, err := io.Copy(io.Discard, s.stream(turn("s", "go")).body)
	require.NoError(b, err)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "chunks/s")
}
