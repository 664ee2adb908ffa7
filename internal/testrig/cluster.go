package testrig

import (
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

const clusterSlots = 16384

// Cluster is a Redis Cluster of three masters with a replica each.
type Cluster struct {
	Masters  []*Redis
	Replicas []*Redis // in the order of their masters

	t testing.TB
}

// StartCluster starts the servers, and waits until each of them serves.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	const shards = 3
	var nodes []*Redis
	for i := range 2 * shards {
		node := StartRedis(t, append([]string{"--cluster-enabled", "yes", "--cluster-replica-no-failover", "yes"}, promptSync...)...)
		node.do("cluster", "set-config-epoch", 1+(i+shards)%(2*shards)) // highest for the last master
		if i < shards {
			node.do("cluster", "addslotsrange", i*clusterSlots/shards, (i+1)*clusterSlots/shards-1)
		}
		for _, other := range nodes {
			host, port := other.hostPort()
			node.do("cluster", "meet", host, port)
		}
		nodes = append(nodes, node)
	}
	c := &Cluster{Masters: nodes[:shards], Replicas: nodes[shards:], t: t}
	for i, replica := range c.Replicas {
		id := c.Masters[i].nodeID()
		replica.awaitReply(id, "cluster", "nodes")
		replica.do("cluster", "replicate", id)
	}
	for _, replica := range c.Replicas {
		replica.awaitReply("master_link_status:up", "info", "replication")
	}
	for _, node := range nodes {
		node.awaitReply("cluster_state:ok", "cluster", "info")
	}
	return c
}

// Options returns new options for a client of the cluster.
func (c *Cluster) Options() *redis.ClusterOptions {
	return &redis.ClusterOptions{Addrs: []string{c.Masters[0].Addr}}
}

// Movable returns keys that match the pattern and that [Cluster.MoveSlot] can move.
func (c *Cluster) Movable(pattern string) (keys []string) {
	c.t.Helper()
	for _, master := range c.Masters[:len(c.Masters)-1] {
		keys = append(keys, master.list("keys", pattern)...)
	}
	return keys
}

// MoveSlot migrates a key's slot to the last master, one key at a time, and calls
// midway with the old master after the first. Slots move only that way, since
// the master with the highest epoch wins them however late the gossip is.
func (c *Cluster) MoveSlot(key string, midway func(from *Redis)) {
	c.t.Helper()
	to := c.Masters[len(c.Masters)-1]
	slot := to.do("cluster", "keyslot", key).Val()
	holder := slices.IndexFunc(c.Masters, func(r *Redis) bool { return r.do("cluster", "countkeysinslot", slot).Val() != int64(0) })
	if holder < 0 || c.Masters[holder] == to {
		return // it has expired or moved since it was listed
	}
	from, toID := c.Masters[holder], to.nodeID()
	to.do("cluster", "setslot", slot, "importing", from.nodeID())
	from.do("cluster", "setslot", slot, "migrating", toID)
	host, port := to.hostPort()
	for first := true; ; first = false {
		keys := from.list("cluster", "getkeysinslot", slot, 1)
		if len(keys) == 0 {
			break
		}
		from.do("migrate", host, port, keys[0], 0, patience.Milliseconds())
		if first {
			midway(from)
		}
	}
	for _, master := range slices.Backward(c.Masters) {
		master.do("cluster", "setslot", slot, "node", toID)
	}
}

func (r *Redis) nodeID() string {
	r.t.Helper()
	id, err := r.do("cluster", "myid").Text()
	require.NoError(r.t, err)
	return id
}

func (r *Redis) list(args ...any) []string {
	r.t.Helper()
	items, err := r.do(args...).StringSlice()
	require.NoError(r.t, err)
	return items
}
