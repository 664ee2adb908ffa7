// Package demo is what the examples share: the choice of a model and a store,
// the terminal loop, and a program's start and end.
package demo
