// Package streams tests keys, retries and resumed streams over HTTP, across
// several instances of an agent.
package streams
