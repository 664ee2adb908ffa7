// Fleet runs two instances of an agent on one Redis, and kills the first in the
// middle of a background job. The second takes the job over, and finishes it
// without repeating a finished step.
//
//	go run ./examples/fleet                                # starts a redis-server from PATH
//	go run ./examples/fleet -store redis://localhost:6379
//
// The agent is in instance.go. It needs no model.
package main
