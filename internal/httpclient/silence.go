package httpclient

import (
	"context"
	"errors"
	"io"
	"time"
)

// slowUpload is the least speed, in bytes a second, that a request is given time for.
const slowUpload = 16 << 10

var errSilent = errors.New("the connection went silent")

// patience is how long a server that sends keep-alives may be silent, or zero for no limit.
func (f *features) patience() time.Duration {
	interval := time.Duration(f.keepAlive.Load()) * time.Millisecond
	if interval == 0 || !f.keys.Load() {
		return 0
	}
	return 3*interval + time.Second
}

// watch hangs up after a silence, unless it is called off first.
func watch(silence time.Duration, hangUp context.CancelCauseFunc) (callOff func() bool) {
	if silence == 0 {
		return func() bool { return true }
	}
	return time.AfterFunc(silence, func() { hangUp(errSilent) }).Stop
}

// watchedBody times only its reads, so that a slow caller is not taken for a silent server.
type watchedBody struct {
	io.ReadCloser
	silence time.Duration
	hangUp  context.CancelCauseFunc
}

func (b watchedBody) Read(p []byte) (int, error) {
	callOff := watch(b.silence, b.hangUp)
	n, err := b.ReadCloser.Read(p)
	if !callOff() && err != nil {
		err = errSilent
	}
	return n, err
}
