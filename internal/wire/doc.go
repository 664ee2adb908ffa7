// Package wire is Genkit's agent protocol as Go values, and its JSON.
//
// [Endpoint] is the seam between callers and agents. The engine implements it,
// and so do the HTTP client and the adapter for other Genkit actions; chats,
// the HTTP server and our own actions all call it.
package wire
