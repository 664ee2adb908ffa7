// Package fleet tests instances that share a store: busy sessions, keyed sends,
// crashes, takeovers and shutdowns. It has only tests and benchmarks.
package fleet
