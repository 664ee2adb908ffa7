// Package backends runs a test on every store. It is apart from testrig so that
// the stores' own tests can import that.
package backends
