package httpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

var (
	byteOrderMark = []byte("\uFEFF")
	errTooLarge   = errors.New("past the limit")
)

// eventReader reads the data of server-sent events, and ignores their other fields.
type eventReader struct {
	in      *bufio.Reader
	limit   int // The most bytes in a line, or in an event's data.
	line    []byte
	started bool
	afterCR bool // A line feed that comes next belongs to the last line's end.
}

func newEventReader(in io.Reader, limit int) *eventReader {
	return &eventReader{in: bufio.NewReader(in), limit: limit}
}

// next returns the next event's data. An event that the stream's end cuts short is dropped.
func (r *eventReader) next() ([]byte, error) {
	var data []byte
	for {
		line, err := r.readLine()
		if err != nil {
			return nil, err
		}
		if !r.started {
			line, r.started = bytes.TrimPrefix(line, byteOrderMark), true
		}
		if len(line) == 0 && len(data) > 0 {
			return data[:len(data)-1], nil
		}
		if field, value, _ := bytes.Cut(line, []byte(":")); string(field) == "data" {
			value = bytes.TrimPrefix(value, []byte(" "))
			if len(data)+len(value) > r.limit {
				return nil, errTooLarge
			}
			data = append(append(data, value...), '\n')
		}
	}
}

// readLine returns as soon as a line has ended, with CR, LF or both. The line is
// valid until the next call.
func (r *eventReader) readLine() ([]byte, error) {
	r.line = r.line[:0]
	for {
		if _, err := r.in.Peek(1); err != nil {
			return nil, err
		}
		buffered, _ := r.in.Peek(r.in.Buffered())
		rest := buffered
		if r.afterCR {
			rest, r.afterCR = bytes.TrimPrefix(rest, []byte("\n")), false
		}
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			r.line, rest = append(r.line, rest...), nil
		} else {
			r.line, r.afterCR, rest = append(r.line, rest[:end]...), rest[end] == '\r', rest[end+1:]
		}
		_, _ = r.in.Discard(len(buffered) - len(rest)) // These bytes are buffered.
		if len(r.line) > r.limit {
			return nil, errTooLarge
		}
		if end >= 0 {
			return r.line, nil
		}
	}
}
