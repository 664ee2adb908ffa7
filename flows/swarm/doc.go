// Package swarm runs a graph of nodes on an objective, in supersteps.
//
// In each step, every active node thinks in parallel on its own copy of the same
// state, and returns an [Update]. All nodes are active in step 0; after that,
// those that have mail and have not halted. Updates merge in the order of node
// IDs, so the order in which nodes finish never shows in a result or an error.
//
// A swarm runs alone, with [Swarm.Run], or as a turn handler, with [Swarm.Handler].
package swarm
