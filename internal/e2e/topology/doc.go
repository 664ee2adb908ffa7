// Package topology tests the Redis store, and a fleet of agents on it, against a
// real Redis Cluster and a real Sentinel, with failovers. It holds only tests.
package topology
