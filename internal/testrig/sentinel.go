package testrig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

const masterName = "main"

// Sentinel is a master and two replicas, watched by one Redis Sentinel.
type Sentinel struct {
	t       testing.TB
	watcher *Redis
	master  *Redis
}

// StartSentinel starts the servers, and waits until Sentinel knows them all.
// It fails over only in [Sentinel.Failover], however slow the machine is.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	master := StartRedis(t)
	replicas := []*Redis{master.StartReplica(), master.StartReplica()}
	host, port := master.hostPort()
	config := filepath.Join(t.TempDir(), "sentinel.conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"sentinel monitor %[1]s %s %s 1\nsentinel down-after-milliseconds %[1]s 600000\nsentinel failover-timeout %[1]s 10000\n",
		masterName, host, port), 0o600))
	watcher := startServer(t, "+monitor", []string{config, "--sentinel"}, nil)
	for _, replica := range replicas {
		watcher.awaitReply(replica.Addr, "sentinel", "replicas", masterName)
	}
	return &Sentinel{t: t, watcher: watcher, master: master}
}

// Options returns new options for a client that asks this Sentinel.
func (s *Sentinel) Options() *redis.FailoverOptions {
	return &redis.FailoverOptions{MasterName: masterName, SentinelAddrs: []string{s.watcher.Addr}}
}

// Failover kills the first master, and waits until Sentinel has noticed and replaced it.
func (s *Sentinel) Failover() {
	s.t.Helper()
	s.master.Kill()
	s.watcher.do("sentinel", "set", masterName, "down-after-milliseconds", 1500)
	poll(s.t, "a new master", func() bool {
		info := s.watcher.do("info", "sentinel").String()
		return strings.Contains(info, "status=ok") && !strings.Contains(info, "address="+s.master.Addr+",")
	})
	s.watcher.do("sentinel", "set", masterName, "down-after-milliseconds", 600000)
}
