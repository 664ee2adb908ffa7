// Package fault has turnloop's errors, and the form in which an error is stored
// and sent so that errors.Is still matches it on the other side.
package fault
