// Package conformance checks that agents speak Genkit's agent protocol, on every
// backend. It runs the cases in the file that TURNLOOP_CONFORMANCE names, which
// has the format of tests/specs/agent.yaml in Genkit's repository, and cases of
// its own for what Genkit's Go runtime and clients expect besides.
package conformance
