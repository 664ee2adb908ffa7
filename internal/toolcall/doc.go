// Package toolcall finds the tool requests that a history leaves unanswered.
package toolcall
