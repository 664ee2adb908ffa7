// Package agenttest runs a handler or an agent in a test, with a scripted model
// and no server.
//
// [Handler] and [Agent] return a chat with the real runtime, on a store in
// memory, so turns commit, roll back and pause as they do in production.
// [DefineModel] stands in for the model, and records what it was asked.
package agenttest
