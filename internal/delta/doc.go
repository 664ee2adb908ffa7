// Package delta encodes a list or a text as its difference from an earlier one.
//
// A difference is a series of steps. Each copies a range of the old value (a
// count and a start) and then adds new items or bytes.
package delta
