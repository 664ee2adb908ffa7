package httpserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

const (
	eventStream = "text/event-stream"
	jsonType    = "application/json; charset=utf-8"
	plainType   = "text/plain; charset=utf-8"
)

// reply is a response: a stream of frames, or one piece. It ends with one call
// of result or refuse.
type reply struct {
	streaming bool

	mu sync.Mutex // Shared with the keep-alive timer.
	sender
	pending  []byte
	chunk    []byte // Room for the JSON of one chunk.
	begun    bool   // The status line is out.
	ended    bool
	idle     *time.Timer // Nil without keep-alives.
	interval time.Duration
}

// stream sends the headers of an event stream, and reports whether the writer can flush.
func (r *reply) stream(keepAlive time.Duration) bool {
	r.streaming = true
	r.begin(http.StatusOK, eventStream)
	_ = r.flush() // A failure has cancelled the request.
	flushes := r.flushes
	r.keepAlive(keepAlive)
	return flushes
}

// keepAlive fills each silence of that length: in a stream with an empty
// message, and otherwise with white space before the JSON.
func (r *reply) keepAlive(interval time.Duration) {
	if interval == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.interval = interval
	r.idle = time.AfterFunc(interval, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.ended {
			return
		}
		if r.streaming {
			r.pending = append(r.pending, keepAliveFrame...)
		} else {
			r.begin(http.StatusOK, jsonType)
			r.pending = append(r.pending, '\n')
		}
		_ = r.flush() // A failure has cancelled the request.
	})
}

// event sends a chunk. An event without one may still flush those before it.
func (r *reply) event(event wire.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if event.Chunk != nil {
		var err error
		if r.chunk, err = wire.AppendChunk(r.chunk[:0], event.Chunk); err != nil {
			return fmt.Errorf("encoding a chunk: %w", err)
		}
		r.pending = addCursor(appendFrame(r.pending, "message", r.chunk), event.Cursor)
	}
	if len(r.pending) == 0 || event.More && len(r.pending) < writeSize {
		return nil
	}
	return r.flush()
}

// result fails only if it has sent nothing.
func (r *reply) result(result any) error {
	data, err := json.Marshal(result)
	if err != nil {
		return fmt.Errorf("encoding the result: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.appendLast("result", data)
	r.end(http.StatusOK, jsonType)
	return nil
}

// refuse sends a redacted failure. The code counts only if the reply has not begun.
func (r *reply) refuse(code int, failure *fault.Failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begun {
		data, _ := json.Marshal(failure) // Its details came from JSON.
		r.appendLast("error", data)
	} else {
		r.w.Header().Set(wire.HeaderStatus, string(failure.Status))
		if failure.Reason != "" {
			r.w.Header().Set(wire.HeaderReason, failure.Reason)
		}
		if code != http.StatusNoContent {
			r.pending = fmt.Appendln(r.pending, failure.Message)
		}
	}
	r.end(code, plainType)
}

func (r *reply) appendLast(field string, data []byte) {
	if r.streaming {
		r.pending = appendFrame(r.pending, field, data)
	} else {
		r.pending = fmt.Appendf(r.pending, "{%q:%s}\n", field, data)
	}
}

func (r *reply) begin(code int, contentType string) {
	if r.begun {
		return
	}
	r.begun = true
	header := r.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	if r.ended {
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Length", strconv.Itoa(len(r.pending)))
	} else {
		header.Set("Cache-Control", "no-cache, no-store, no-transform")
		header.Set("X-Accel-Buffering", "no")
	}
	r.w.WriteHeader(code)
}

func (r *reply) flush() error {
	err := r.send(r.pending)
	r.pending = r.pending[:0]
	if err == nil && r.idle != nil {
		r.idle.Reset(r.interval)
	}
	return err
}

func (r *reply) end(code int, contentType string) {
	r.ended = true
	r.begin(code, contentType)
	_ = r.flush() // There is nobody left to tell.
}

// close returns once the keep-alive timer can no longer touch the writer.
func (r *reply) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	if r.idle != nil {
		r.idle.Stop()
	}
	r.arm()
}
