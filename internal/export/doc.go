// Package export reads and writes the JSON Lines format of an exported session.
//
// docs/export.md defines the format. Released files must stay readable for good,
// and a reader refuses fields that it does not know, so any addition needs a new version.
package export
