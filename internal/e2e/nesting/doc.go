// Package nesting tests the flows inside one another, on instances that share a Redis.
package nesting
