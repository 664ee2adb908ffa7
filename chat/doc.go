// Package chat is the caller's side of a conversation with an agent, in this
// process ([New]) or over HTTP ([Remote]).
//
// A [Chat] sends turns and remembers where the conversation is: at a session's
// head, at a snapshot, or, for an agent without a store, in a state that it holds.
//
// A send that returns no error is saved. A turn that failed or was aborted is a
// [*TurnError], and the chat goes on from the last good snapshot. Any other
// error means that the send was refused, or that its fate is not known.
package chat
