package main

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/internal/testrig"
)

const asProgram = "TURNLOOP_FLEET_PROGRAM"

// TestMain lets the test binary be the program, and so its instances too.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

func runProgram(t *testing.T, path string, args ...string) (string, error) {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), asProgram+"=1", "PATH="+path)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func requireTakeover(t *testing.T, args ...string) {
	out, err := runProgram(t, os.Getenv("PATH"), args...)
	require.NoError(t, err, out)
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
	out, err := runProgram(t, t.TempDir())
	require.Error(t, err)
	require.Contains(t, out, "redis-server is not on PATH")

	out, err = runProgram(t, t.TempDir(), "-store", "sessions.db")
	require.Error(t, err)
	require.Contains(t, out, "give -store a redis:// URL")
}
