// Package httpserver serves agents over Genkit's HTTP protocol.
//
// A request goes through these files in order:
//
//	route.go     finds the agent and the operation at the end of the path
//	body.go      reads the body, within its limits
//	provider.go  runs the context providers
//	exchange.go  calls the agent
//	turn.go      sends a turn or follows one, with its key and cursor
//	filter.go    and redact.go decide what the caller may see
//	reply.go     answers in frames or in one piece, encoded by frame.go
//	sender.go    writes to a client that may have stopped reading
package httpserver
