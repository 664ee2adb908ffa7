//go:build unix

package testrig

import (
	"syscall"

	"github.com/stretchr/testify/require"
)

// Freeze suspends the child, as a long pause of its machine would.
func (c *Child) Freeze() {
	c.t.Helper()
	require.NoError(c.t, c.proc.cmd.Process.Signal(syscall.SIGSTOP))
}

// Thaw lets a frozen child go on.
func (c *Child) Thaw() {
	c.t.Helper()
	require.NoError(c.t, c.proc.cmd.Process.Signal(syscall.SIGCONT))
}
