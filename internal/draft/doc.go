// Package draft is a session while an agent works on it: the state so far,
// which the engine commits or rolls back when a turn ends.
//
// Most writes cannot return an error. One that fails is remembered instead, and
// fails the turn.
package draft
