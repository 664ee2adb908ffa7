package serving_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/memstore"
)

const idleTimeout = 2 * time.Second

// nginxConfig leaves buffering as it is by default.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen unix:%s;
		location / { proxy_pass %s; proxy_read_timeout %s; }
	}
}`

func serveBehindNginx(t *testing.T, h http.Handler) site {
	program, err := exec.LookPath("/usr/sbin/nginx")
	if err != nil {
		program = testrig.Need(t, "nginx")
	}
	upstream := httptest.NewServer(h)
	t.Cleanup(upstream.Close)
	dir, err := os.MkdirTemp("", "nginx") // Shorter than t.TempDir, for the socket's sake.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	socket, config := filepath.Join(dir, "socket"), filepath.Join(dir, "nginx.conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, socket, upstream.URL, idleTimeout), 0o600))

	nginx := exec.CommandContext(t.Context(), program, "-p", dir, "-c", config, "-e", "stderr")
	nginx.Stderr = t.Output()
	require.NoError(t, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() }) // The test's context has killed it.

	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	require.Eventually(t, func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond)
	return site{t, &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: time.Minute}, "http://localhost/agents/a"}
}

func TestASlowTurnStreamsThroughNginx(t *testing.T) {
	t.Parallel()
	const interval = 100 * time.Millisecond
	finish := make(chan struct{})
	s := serveBehindNginx(t, define(t, held(finish), memstore.New()).Handler(runtime.WithKeepAlive(interval)))
	wait := s.post("/waitForSnapshot", about("snapshotId", s.post("", detached("run", "hi")).output().SnapshotID))

	// The turn cannot end before the client has had its chunk, and has waited out nginx's timeout.
	r, first := s.stream(turn("s", "first")), keepAlive
	for first == keepAlive {
		first = r.frame()
	}
	require.Contains(t, first, "first")
	for range idleTimeout * 3 / 2 / interval {
		require.JSONEq(t, keepAlive, r.frame())
	}
	close(finish)
	assert.EqualValues(t, "stop", r.output().FinishReason)
	assert.EqualValues(t, "completed", wait.snapshot().Status)
}
