// Package snapid makes the IDs of snapshots and streams.
//
// An ID is a version 8 UUID. Its first 48 bits are random. The rest is the tag
// of its session, a digest of the session's ID, so that the ID alone leads to
// the session without a global index.
package snapid
