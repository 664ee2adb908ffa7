// Package terminal is what the command and the examples need to talk to a
// person: text made safe to print, lines of input, and a streamed reply.
package terminal
