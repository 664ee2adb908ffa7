// Package cost compares what a turn costs here, in Genkit's own runtime, and at
// the floor that Redis sets. One benchmark runs it all in one process and prints
// a table; docs/performance.md has the command.
package cost
