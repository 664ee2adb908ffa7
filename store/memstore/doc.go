// Package memstore keeps sessions in memory, for tests and for programs that need
// not remember anything after they exit.
//
// It keeps the whole contract of package store within one process. It runs no
// goroutine and needs no closing, so it also works inside a testing/synctest bubble.
package memstore
