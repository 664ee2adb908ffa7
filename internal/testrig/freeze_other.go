//go:build !unix

package testrig

// Freeze skips the test: this system has no signal that suspends a process.
func (c *Child) Freeze() { c.t.Skip("freezing a process needs Unix signals") }

// Thaw skips the test, as Freeze does.
func (c *Child) Thaw() { c.Freeze() }
