//go:build unix

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/examples/internal/demotest"
	"github.com/turnloop-go/turnloop/internal/testrig"
)

func TestCtrlCAtThePrompt(t *testing.T) {
	t.Parallel()
	u := demotest.NewUser(t)
	cmd := u.Start("one", "parent none]\n")
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	assert.Contains(t, u.Say("two\n"), "turn 2.")
}

func TestCtrlCInMidReplyDropsTheTurn(t *testing.T) {
	t.Parallel()
	u, redis := demotest.NewUser(t, openAI.serve(t)...), testrig.AnyRedis(t).URL
	first := u.Say("ping\n", "-store", redis)

	cmd := u.Start("please stall", "pong", "-store", redis) // The reply shows before it ends.
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())

	second := u.Say("ping\n", "-store", redis)
	assert.Contains(t, second, "2 asked, 1 answered")
	demotest.RequireChain(t, first+second, 2)
}
