package testrig

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// Redis is a server that belongs to one test.
type Redis struct {
	Addr string // host:port
	URL  string // redis://host:port

	t       testing.TB
	command []string // nil for miniredis
	ready   string   // what it logs once it serves
	proc    *process
}

// StartRedis starts redis-server, or the program that TURNLOOP_REDIS_SERVER
// names, on a free loopback port. It saves nothing to disk unless args say so.
// A missing program is treated as in [Need].
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	return startServer(t, "Ready to accept connections", nil, args)
}

// startServer puts lead before its own arguments, and args after them.
func startServer(t testing.TB, ready string, lead, args []string) *Redis {
	t.Helper()
	program, dir := Need(t, redisProgram()), t.TempDir()
	var err error
	for range 10 { // another process may take the port before Redis does
		r := newRedis(t, freeAddr(t))
		host, port, _ := net.SplitHostPort(r.Addr)
		r.command = slices.Concat([]string{program}, lead, []string{"--bind", host, "--port", port, "--dir", dir, "--save", ""}, args)
		r.ready = ready
		if err = r.start(); err == nil {
			t.Cleanup(r.Kill)
			return r
		}
	}
	t.Fatal(err)
	return nil
}

// AnyRedis is [StartRedis], except that outside CI it falls back on miniredis,
// which cannot be killed or restarted.
func AnyRedis(t testing.TB) *Redis {
	t.Helper()
	if _, err := exec.LookPath(redisProgram()); err == nil || inCI() {
		return StartRedis(t)
	}
	t.Logf("%s is not on PATH: running on miniredis", redisProgram())
	return StartMiniredis(t)
}

// StartMiniredis starts an imitation of Redis in this process, whose keys expire in real time.
func StartMiniredis(t testing.TB) *Redis {
	t.Helper()
	server := miniredis.RunT(t)
	done := make(chan struct{})
	var clock sync.WaitGroup
	clock.Go(func() {
		const step = 10 * time.Millisecond
		for {
			select {
			case <-time.After(step):
				server.FastForward(step)
			case <-done:
				return
			}
		}
	})
	t.Cleanup(func() {
		close(done)
		clock.Wait()
	})
	return newRedis(t, server.Addr())
}

// Client returns a new client, which is closed when the test ends.
func (r *Redis) Client(t testing.TB) *redis.Client {
	options := &redis.Options{Addr: r.Addr}
	if r.command == nil { // Under the race detector, miniredis can take seconds over a pipeline of scripts.
		options.ReadTimeout = patience
	}
	return newClient(t, options)
}

// Kill ends the server as kill -9 does, and waits until it is gone.
func (r *Redis) Kill() {
	r.t.Helper()
	require.NotNil(r.t, r.command, "only a server from StartRedis can be killed")
	r.proc.kill()
}

// Restart kills the server if it runs, and starts it again on the same port and directory.
func (r *Redis) Restart() {
	r.t.Helper()
	r.Kill()
	err := r.start()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = r.start() {
		time.Sleep(100 * time.Millisecond) // an outgoing connection may have borrowed the port
	}
	require.NoError(r.t, err)
}

// start trusts the server's own log, since whatever answers on the port may be another's.
func (r *Redis) start() error {
	log := newOutput()
	cmd := exec.Command(r.command[0], r.command[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	proc, err := startProcess(cmd)
	if err != nil {
		return err
	}
	for {
		line, ok := log.line(proc.exited)
		if !ok {
			proc.kill()
			return fmt.Errorf("%s did not start:\n%s", r.command[0], log)
		}
		if strings.Contains(line, r.ready) {
			r.proc = proc
			return nil
		}
	}
}

func newRedis(t testing.TB, addr string) *Redis {
	return &Redis{Addr: addr, URL: "redis://" + addr, t: t}
}

func newClient(t testing.TB, options *redis.Options) *redis.Client {
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() }) // the test may have closed it
	return client
}

func redisProgram() string { return cmp.Or(os.Getenv("TURNLOOP_REDIS_SERVER"), "redis-server") }

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func freeAddr(t testing.TB) string {
	t.Helper()
	listener := listen(t)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}
