// Package testrig gives tests real parts to work with: a Redis server of their
// own, a proxy that breaks connections, and child processes. All of it stays on
// loopback and ends with the test that started it.
package testrig
