package httpserver

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/turnloop-go/turnloop/internal/fault"
)

// writeSize is how much a client must take within one write timeout, so that a
// large reply on a slow link is not mistaken for a stalled one.
const writeSize = 32 << 10

// sender writes a response. When a write fails or stalls, it cancels the request.
type sender struct {
	w         http.ResponseWriter
	control   *http.ResponseController
	timeout   time.Duration
	cancel    context.CancelCauseFunc
	deadlines bool // The writer supports them.
	flushes   bool // False once the writer has turned out not to.
	err       error
}

// newSender lifts the server's WriteTimeout, which counts from the request's start.
func newSender(w http.ResponseWriter, timeout time.Duration, cancel context.CancelCauseFunc) sender {
	control := http.NewResponseController(w)
	return sender{w: w, control: control, timeout: timeout, cancel: cancel, deadlines: control.SetWriteDeadline(time.Time{}) == nil, flushes: true}
}

// send writes and flushes. With no data it flushes the headers.
func (s *sender) send(data []byte) error {
	if len(data) == 0 {
		return s.sendPiece(nil)
	}
	for piece := range slices.Chunk(data, writeSize) {
		if err := s.sendPiece(piece); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) sendPiece(piece []byte) error {
	if s.err != nil {
		return s.err
	}
	if s.deadlines {
		s.arm()
		// Over HTTP/2 a deadline also fires between writes.
		defer s.control.SetWriteDeadline(time.Time{}) //nolint:errcheck // The next write reports a broken connection.
	} else {
		// The write cannot be interrupted, but the turn and its session need not wait for it.
		defer time.AfterFunc(s.timeout, func() { s.cancel(clientLost(context.DeadlineExceeded)) }).Stop()
	}
	_, err := s.w.Write(piece)
	if err == nil && s.flushes {
		if err = s.control.Flush(); errors.Is(err, http.ErrNotSupported) {
			s.flushes, err = false, nil
		}
	}
	if err != nil {
		s.err = clientLost(err)
		s.cancel(s.err)
	}
	return s.err
}

// arm bounds the next write, be it ours or the one with which net/http ends the response.
func (s *sender) arm() {
	if s.deadlines && s.err == nil {
		_ = s.control.SetWriteDeadline(time.Now().Add(s.timeout)) // That write reports a broken connection.
	}
}

func clientLost(cause error) error {
	return fault.Caused(fault.ErrStopped, cause, "the client stopped reading")
}
