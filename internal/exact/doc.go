// Package exact handles JSON without rounding its numbers.
//
// Inside an any, a number is a float64 unless it is an integer that float64
// cannot hold. Then it is an int64, a uint64 or, beyond those, a json.Number.
package exact
