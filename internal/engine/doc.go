// Package engine runs an agent's invocations.
//
// A send goes through these files in order:
//
//	prepare.go     checks the request, and finds its session
//	invocation.go  runs the agent function on a goroutine of its own, and watches it
//	acquire.go     waits for the session's lease, which lease.go then keeps
//	admit.go       loads the snapshot that the turn continues
//	turn.go        calls the handler
//	ending.go      decides how the turn ended
//	commit.go      saves it, or rolls it back
//	finish.go      makes the output, and lets go of the session
//
// Meanwhile the caller's goroutine only passes on chunks from the outbox, so a
// handler that ignores its context cannot hold it.
package engine
