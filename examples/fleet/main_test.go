package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/examples/internal/demotest"
	"github.com/turnloop-go/turnloop/internal/testrig"
)

func TestMain(m *testing.M) { demotest.Main(m) }

func requireTakeover(t *testing.T, args ...string) {
	out, stderr, status := demotest.NewUser(t, "PATH="+os.Getenv("PATH")).Try("", args...)
	require.Zero(t, status, out+stderr)
	var steps, keys []string
	for _, m := range regexp.MustCompile(`(\w starts \w+) with key (\S+)`).FindAllStringSubmatch(out, -1) {
		steps, keys = append(steps, m[1]), append(keys, m[2])
	}
	require.Equal(t, []string{"A starts reserve", "A starts charge", "A starts ship", "B starts ship", "B starts notify"}, steps)
	require.Equal(t, keys[2], keys[3])
	require.Contains(t, out, "is completed: reserve by A, charge by A, ship by B, notify by B")
}

func TestItStartsItsOwnRedis(t *testing.T) {
	t.Parallel()
	testrig.Need(t, "redis-server")
	requireTakeover(t)
}

func TestItUsesAGivenRedis(t *testing.T) {
	t.Parallel()
	requireTakeover(t, "-store", testrig.AnyRedis(t).URL)
}

func TestItSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	u := demotest.NewUser(t, "PATH="+t.TempDir())
	_, stderr, status := u.Try("")
	require.NotZero(t, status)
	require.Contains(t, stderr, "redis-server is not on PATH")

	_, stderr, status = u.Try("", "-store", "sessions.db")
	require.NotZero(t, status)
	require.Contains(t, stderr, "give -store a redis:// URL")
}
