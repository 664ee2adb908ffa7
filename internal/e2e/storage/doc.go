// Package storage tests, through the public API alone, that turns are kept:
// across instances and processes, on every backend, and when the store fails.
package storage
