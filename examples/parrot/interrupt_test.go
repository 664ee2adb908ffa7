//go:build unix

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/examples/internal/demotest"
)

func TestCtrlCSavesTheConversation(t *testing.T) {
	t.Parallel()
	u := demotest.NewUser(t)
	cmd := u.Start("one", "ONE\n")
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	require.Equal(t, "Restored 2 messages.\n", u.Say(""))
}
