// Package engine runs an agent's invocations.
//
// A send goes through these files in order:
//
//	engine.go      checks the request and starts an invocation
//	invocation.go  runs the agent function on a goroutine of its own, and watches it
//	acquire.go     waits for the session's lease, which lease.go then keeps
//	admit.go       loads the snapshot that the turn continues
//	turn.go        calls the handler
//	commit.go      decides how the turn ended, and saves it
//	finish.go      makes the output, and lets go of the session
//
// Meanwhile the caller's goroutine only passes on chunks from the outbox, so a
// handler that ignores its context cannot hold it.
package engine
