package terminal

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLinesKeepsAnInterruptedRead(t *testing.T) {
	r, w := io.Pipe()
	lines := NewLines(r)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := lines.Next(ended)
	assert.ErrorIs(t, err, context.Canceled)

	_, _ = io.WriteString(w, "\uFEFFone\r\ntwo")
	_ = w.Close()
	for _, want := range []string{"one", "two"} {
		line, err := lines.Next(t.Context())
		assert.NoError(t, err)
		assert.Equal(t, want, line)
	}
	_, err = lines.Next(t.Context())
	assert.ErrorIs(t, err, io.EOF)
}
