// Hello is the README's program: the smallest agent that remembers. It needs no
// model, and keeps its session in hello.db.
//
//	go run ./examples/hello
package main
