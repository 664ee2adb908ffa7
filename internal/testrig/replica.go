package testrig

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// promptSync spares a new replica the seconds for which a master waits for others.
var promptSync = []string{"--repl-diskless-sync", "no"}

// StartReplica starts a replica of the server, and waits until it is in step.
func (r *Redis) StartReplica() *Redis {
	r.t.Helper()
	r.do("config", "set", "repl-diskless-sync", "no")
	host, port := r.hostPort()
	replica := StartRedis(r.t, append([]string{"--replicaof", host, port}, promptSync...)...)
	replica.awaitReply("master_link_status:up", "info", "replication")
	return replica
}

// Stall makes a replica stay connected but apply nothing, until resume is called.
func (r *Redis) Stall() (resume func()) {
	r.t.Helper()
	r.do("client", "pause", (10 * patience).Milliseconds(), "write")
	return func() { r.do("client", "unpause") }
}

func (r *Redis) hostPort() (host, port string) {
	host, port, _ = net.SplitHostPort(r.Addr)
	return host, port
}

// do runs a command that must succeed.
func (r *Redis) do(args ...any) *redis.Cmd {
	r.t.Helper()
	client := redis.NewClient(&redis.Options{Addr: r.Addr, ReadTimeout: patience})
	defer func() { _ = client.Close() }()
	cmd := client.Do(r.t.Context(), args...)
	require.NoError(r.t, cmd.Err(), "%v", args)
	return cmd
}

// awaitReply repeats a command until its reply contains the text.
func (r *Redis) awaitReply(text string, args ...any) {
	r.t.Helper()
	poll(r.t, text, func() bool { return strings.Contains(r.do(args...).String(), text) })
}

// poll runs on the caller's goroutine, so that done may fail the test.
func poll(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}
