package httpclient

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readEvents(in io.Reader, limit int) (events []string, err error) {
	for r := newEventReader(in, limit); ; {
		data, err := r.next()
		if err != nil {
			return events, err
		}
		events = append(events, string(data))
	}
}

var streams = map[string][]string{
	"data: a\n\ndata: b\n\n":                         {"a", "b"},
	"data: a\r\n\r\ndata: b\r\rdata: c\n\r\n":        {"a", "b", "c"},
	"\uFEFFdata:a\n\n\uFEFFdata: b\n\n":              {"a"},
	": hi\n\nid: 1\nevent: x\ndata: a\nretry: 5\n\n": {"a"},
	"data: a\r\n: hi\r\ndata\r\ndata:  b:c\r\n\r\n":  {"a\n\n b:c"},
	"data\n\n\n\ndata: cut\n":                        {""},
}

func TestEventReader(t *testing.T) {
	for stream, want := range streams {
		events, err := readEvents(strings.NewReader(stream), 100)
		assert.Equal(t, want, events, "%q", stream)
		assert.ErrorIs(t, err, io.EOF)
	}
}

func TestEventReaderIsBounded(t *testing.T) {
	for _, stream := range []string{":" + strings.Repeat("x", 100), strings.Repeat("data: x\n", 100), strings.Repeat("data\n", 200)} {
		_, err := readEvents(strings.NewReader(stream), 100)
		assert.ErrorIs(t, err, errTooLarge)
	}
}

// splitEvents reads a whole stream in the plainest way.
func splitEvents(stream string) (events []string) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\uFEFF")), "\n")
	var data []string
	for _, line := range lines[:len(lines)-1] {
		if value, ok := strings.CutPrefix(line, "data:"); ok {
			data = append(data, strings.TrimPrefix(value, " "))
		} else if line == "data" {
			data = append(data, "")
		} else if line == "" && data != nil {
			events, data = append(events, strings.Join(data, "\n")), nil
		}
	}
	return events
}

func FuzzEventReader(f *testing.F) {
	for stream := range streams {
		f.Add(stream, uint8(12))
	}
	f.Fuzz(func(t *testing.T, stream string, limit uint8) {
		want := splitEvents(stream)
		for _, in := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			events, err := readEvents(in, len(stream))
			require.ErrorIs(t, err, io.EOF)
			require.Equal(t, want, events)
		}
		events, _ := readEvents(strings.NewReader(stream), int(limit))
		for i, event := range events {
			require.Equal(t, want[i], event)
			require.LessOrEqual(t, len(event), int(limit))
		}
	})
}
