// Turnloop is the operator's command. It lists, reads, moves, deletes and checks
// the sessions in a store, serves a web page on them, and chats with a served agent.
//
//	turnloop sessions list --store sessions.db
//	turnloop inspect --store redis://localhost:6379
//	turnloop chat http://localhost:8080/agents/support
//
// Its flags, its JSON and its exit codes are stable; what it prints for people is not.
package main
