// Package inspector serves a read-only web page on the sessions of a store:
// their snapshot trees, conversations, state and artifacts.
//
// The page shows every owner's conversations and private slots, and has no
// login of its own. Mount it behind yours:
//
//	mux.Handle("/ops/sessions/", requireOperator(inspector.Handler(st)))
//
// It is embedded in the program and loads nothing from the network. Whatever a
// conversation holds is shown as text, and its media is fetched only on a click.
// The JSON that the page reads is private to it, and may change in any release.
package inspector
