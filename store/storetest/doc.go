// Package storetest checks a backend against the contract of package store.
//
//	func TestContract(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) store.Store { return mystore.New() })
//	}
//
// The checks run in parallel, each on sessions of its own, so they can share one
// server. They need the store's clock to advance, and assume nothing of its speed.
package storetest
