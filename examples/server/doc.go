// Server serves a support agent whose refund tool needs approval.
//
//	go run ./examples/server
//	curl http://127.0.0.1:8080/agents/support -d '{"data":{"message":{"content":[{"text":"Refund order 42"}]}}}'
//
// To use it from Genkit's developer UI:
//
//	genkit start -- go run ./examples/server
//
// It has no authentication, so it listens on loopback unless -addr says otherwise.
package main
