// Package localstore is the part of a store that memstore and boltstore share.
//
// Leases, tickets, events and wake-ups live here, in memory, under a lock for each
// session. What has to last (the log, its head and the marks) goes to a [Backend].
// No goroutine runs in the background: calls clear away what has expired.
package localstore
