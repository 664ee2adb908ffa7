package testrig

import (
	"strings"
	"sync"
	"time"
)

// output collects what a process prints, so that the process never blocks on a slow reader.
type output struct {
	grew chan struct{}

	mu   sync.Mutex
	text strings.Builder
	read int
}

func newOutput() *output { return &output{grew: make(chan struct{}, 1)} }

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.grew <- struct{}{}:
	default:
	}
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// line waits for the next whole line. It gives up when the process has exited, or patience runs out.
func (o *output) line(exited <-chan struct{}) (string, bool) {
	timeout := time.After(patience)
	for {
		if line, ok := o.take(); ok {
			return line, true
		}
		select {
		case <-o.grew:
		case <-exited:
			return o.take()
		case <-timeout:
			return "", false
		}
	}
}

func (o *output) take() (string, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	line, _, ok := strings.Cut(o.text.String()[o.read:], "\n")
	if !ok {
		return "", false
	}
	o.read += len(line) + 1
	return strings.TrimSuffix(line, "\r"), true
}
