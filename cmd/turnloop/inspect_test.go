package main

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestCheckHost(t *testing.T) {
	t.Parallel()
	allows := func(local bool, host string) bool {
		w := httptest.NewRecorder()
		checkHost(http.NotFoundHandler(), local, []string{"Ops.example:443", ""}).ServeHTTP(w, &http.Request{Host: host})
		return w.Code != http.StatusForbidden
	}
	for _, local := range []bool{true, false} {
		for _, host := range []string{"localhost", "LOCALHOST.:1", "127.0.0.1:7420", "[::1]:7420", "ops.example"} {
			assert.True(t, allows(local, host), host)
		}
		for _, host := range []string{"", "other.example:7420", "localhost.other.example", "127.0.0.1.other.example"} {
			assert.False(t, allows(local, host), host)
		}
		assert.Equal(t, !local, allows(local, "192.0.2.1:7420"))
	}
}

// posing is on loopback, and says that it is on every interface.
type posing struct{ net.Listener }

func (posing) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 7420} }

func TestInspectWarnsBeyondLoopback(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var stdout, stderr bytes.Buffer
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, (&app{stdout: &stdout, stderr: &stderr}).inspect(ended, posing{listener}, memstore.New(), nil))
	assert.Equal(t, "http://localhost:7420/\n", stdout.String())
	assert.Contains(t, stderr.String(), "Warning: 0.0.0.0:7420 is open to other machines")
	assert.Contains(t, on(t, "").ok("inspect", "--help"), `(default "127.0.0.1:7420")`)
}
