// Parrot is an agent with no model and no store. It streams each line of
// standard input back in upper case, word by word.
//
//	go run ./examples/parrot [-file FILE]
//
// The caller holds the conversation. It is saved in the file when the chat
// ends, by Ctrl-C too, and a later run goes on from there.
package main
