// Package httpclient calls an agent over HTTP: turnloop's, or Genkit's own.
//
// A call succeeds only on a result. No error holds the URL's credentials or its
// query, and what a server or a proxy said is quoted short and printable.
//
// send.go gives a send its key and aborts it; retry.go repeats a call, once
// features.go has seen that the server honours keys; request.go makes one attempt.
package httpclient
