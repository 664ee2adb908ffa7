// Package store is the contract between turnloop and its storage.
//
// To a store, a session is an append-only log of opaque records, a few named
// values beside it (marks), and a lease that admits one writer at a time.
// Snapshots, deltas and caching are built above it, once for every backend.
//
// Applications pick a backend (memstore, boltstore, redisstore or pgstore) and
// use this package only to match its errors. The author of a new backend
// implements [Store] and runs storetest.
//
// Every duration in the contract is measured on the store's own clock, so the
// clocks of the instances that share it do not matter. Every call is atomic,
// and safe to repeat after a lost reply.
package store
