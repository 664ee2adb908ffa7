// Package runtime defines agents and runs them.
//
// With a store, an agent promises, across all instances that share it:
//
//   - A turn that a caller saw succeed is saved, whole. One that could not be
//     saved is an error.
//   - A session runs one turn at a time. Commit order decides its head.
//   - A send repeated with the same key commits once, and an interrupt is
//     answered once.
//   - A turn's store traffic follows what it changes, not the history.
//
// Without a store the caller holds the state, and sends it with each turn.
//
// An [Agent] is also a Genkit action, and speaks Genkit's agent protocol.
package runtime
