// Package operating tests what an operator relies on: deletion, expiry, listing, metrics and logs.
package operating
