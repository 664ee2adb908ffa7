// Package genkittools drives agents with Genkit's own JavaScript client and CLI.
// The Go tests provide the agents, and the checks are Node tests in testdata.
// They need Node, and "npm ci" run in that directory.
package genkittools
