// Package background tests detached runs and aborts from end to end: in process
// and over HTTP, on every backend, and across instances.
package background
