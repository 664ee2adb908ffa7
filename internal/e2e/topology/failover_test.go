package topology_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	cluster := testrig.StartCluster(t)
	connect := func() *redis.ClusterClient { return closing(t, redis.NewClusterClient(cluster.Options())) }
	open := func() store.Store { return redisstore.New(connect(), oneReplica) }
	requireWake := listen(t, redisstore.New(connect()), redisstore.New(connect()))
	requireWake()

	runFleet(t, open, func() { failOver(t, cluster, busiest(t, cluster)) }, runtime.WithLease(2*time.Second))

	requireWake()
	page, _, err := redisstore.New(connect()).Sessions(t.Context(), store.SessionQuery{Limit: 100})
	require.NoError(t, err)
	assert.Len(t, page, sessions)
}

// busiest returns which master has the most sessions.
func busiest(t *testing.T, cluster *testrig.Cluster) int {
	var logs []int
	for _, master := range cluster.Masters {
		logs = append(logs, len(master.Client(t).Keys(t.Context(), "*:log").Val()))
	}
	return slices.Index(logs, slices.Max(logs))
}

// failOver kills a master, lets the cluster elect its replica, and brings it back, empty, as the new replica.
func failOver(t *testing.T, cluster *testrig.Cluster, shard int) {
	t.Helper()
	dead, heir := cluster.Masters[shard], cluster.Replicas[shard].Client(t)
	var others []*redis.Client
	for _, node := range slices.Concat(cluster.Masters, cluster.Replicas) {
		if node != dead {
			others = append(others, node.Client(t))
		}
	}
	suspectAfter := func(milliseconds string) {
		for _, node := range others {
			require.NoError(t, node.ConfigSet(t.Context(), "cluster-node-timeout", milliseconds).Err())
		}
	}
	// A node votes only for one that it knows to be a replica.
	id := heir.ClusterMyID(t.Context()).Val()
	for _, node := range others {
		require.Eventually(t, func() bool {
			_, line, _ := strings.Cut(node.ClusterNodes(t.Context()).Val(), id+" 127.")
			line, _, _ = strings.Cut(line, "\n")
			return strings.Contains(line, "slave")
		}, patience, 20*time.Millisecond)
	}

	// Only now, and only for this replica, so that a slow machine causes no other failover.
	dead.Kill()
	require.NoError(t, heir.ConfigSet(t.Context(), "cluster-replica-validity-factor", "0").Err())
	require.NoError(t, heir.ConfigSet(t.Context(), "cluster-replica-no-failover", "no").Err())
	suspectAfter("1000")
	awaitInfo(t, heir, "role:master")
	suspectAfter("15000")

	dead.Restart()
	awaitInfo(t, heir, "state=online")
	for _, node := range others {
		require.Eventually(t, func() bool {
			return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		}, patience, 20*time.Millisecond)
	}
}

func awaitInfo(t *testing.T, node *redis.Client, text string) {
	t.Helper()
	require.Eventually(t, func() bool {
		return strings.Contains(node.Info(t.Context(), "replication").Val(), text)
	}, patience, 20*time.Millisecond, text)
}
