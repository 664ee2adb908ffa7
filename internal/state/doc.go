// Package state is what a snapshot holds: messages, custom state, artifacts and
// slots, all encoded and immutable. States are values that share whatever they
// have in common, so keeping one to roll back to costs nothing.
package state
