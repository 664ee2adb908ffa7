// Package migrating runs the code of docs/migrating.md, and checks what that page
// says of both runtimes.
package migrating
