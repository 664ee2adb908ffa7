// Package router makes one turn handler out of several. For each message a
// [Classifier] picks a [Member], which answers on its own part of the history.
//
// A member is any handler, another router included. It reads the owner and the
// session's ID from its turn's Session, and the caller's parameters from
// core.FromContext and the input message's metadata. Its slots are its own.
//
// A resume, or an empty input, goes back to the member of the turn before. A new
// message closes the tool requests that were waiting, as not run.
package router
