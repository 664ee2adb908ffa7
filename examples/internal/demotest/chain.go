package demotest

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// SnapshotLine matches what demo.Talk prints after a turn. Its groups are the ID and the parent's.
var SnapshotLine = regexp.MustCompile(`(?m)^\[snapshot ([0-9a-f-]{36}), parent (\S+)\]$`)

// RequireChain checks that the output shows n snapshots, each the parent of the next.
func RequireChain(t *testing.T, output string, n int) {
	t.Helper()
	lines, parent := SnapshotLine.FindAllStringSubmatch(output, -1), "none"
	require.Len(t, lines, n, output)
	for _, line := range lines {
		require.Equal(t, parent, line[2], output)
		parent = line[1]
	}
}
