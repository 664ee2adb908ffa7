// Package boltstore keeps sessions in one bbolt file, with no server to run.
//
// Records and marks are synced to disk before a commit returns, so they survive a
// crash. Leases, tickets and events live in memory: they cost no write, and a
// process that died leaves no session blocked. Jobs are on disk too, and all are
// due when the file is opened again.
//
// One process has the file at a time, and any other gets [ErrLocked]; only
// [WithReadOnly] stores share it, with each other. Several instances need
// redisstore or pgstore.
//
// Every stored value has a checksum, and damage is reported as [store.ErrCorrupt]
// or [store.ErrDataMissing] by the call that meets it. The file is not encrypted,
// does not shrink, and belongs on a local disk.
package boltstore
