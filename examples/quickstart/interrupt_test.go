//go:build unix

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
)

func TestCtrlCAtThePrompt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	cmd := u.start("one", "parent none]\n")
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	assert.Contains(t, u.say("two\n"), "turn 2.")
}

func TestCtrlCInMidReplyDropsTheTurn(t *testing.T) {
	t.Parallel()
	u, redis := newUser(t, openAI.serve(t)...), testrig.AnyRedis(t).URL
	first := u.say("ping\n", "-store", redis)

	cmd := u.start("please stall", "pong", "-store", redis) // The reply shows before it ends.
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())

	second := u.say("ping\n", "-store", redis)
	assert.Contains(t, second, "2 asked, 1 answered")
	requireChain(t, first+second, 2)
}
