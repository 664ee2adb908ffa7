package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// program is the path of the built quickstart.
var program string

func TestMain(m *testing.M) { goleak.VerifyTestMain(afterBuild{m}) }

type afterBuild struct{ m *testing.M }

func (b afterBuild) Run() int {
	dir, err := os.MkdirTemp("", "quickstart")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "quickstart.exe") // Windows needs the suffix, and others ignore it.
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, ".").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "go build: %v\n%s", err, out)
		return 1
	}
	return b.m.Run()
}

// user runs the program in a directory of its own. The program inherits no
// model's variables, so it reaches only the servers that a test names.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T, env ...string) *user {
	return &user{t: t, dir: t.TempDir(), env: append(env, "SYSTEMROOT="+os.Getenv("SYSTEMROOT"))}
}

func (u *user) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.t.Context(), 2*time.Minute)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

// try runs the program to the end of its input.
func (u *user) try(input string, args ...string) (stdout, stderr string, status int) {
	u.t.Helper()
	var out, errs bytes.Buffer
	cmd := u.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	err := cmd.Run()
	require.NotNil(u.t, cmd.ProcessState, "%v", err)
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// say is try for a run that must succeed.
func (u *user) say(input string, args ...string) string {
	u.t.Helper()
	stdout, stderr, status := u.try(input, args...)
	require.Empty(u.t, stderr)
	require.Zero(u.t, status)
	return stdout
}

// start sends a line and keeps the input open. It returns once the output has shown the text.
func (u *user) start(line, text string, args ...string) *exec.Cmd {
	u.t.Helper()
	cmd := u.command(args...)
	stdin, err := cmd.StdinPipe()
	require.NoError(u.t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(u.t, err)
	require.NoError(u.t, cmd.Start())
	u.t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it, if it still ran.
	_, err = io.WriteString(stdin, line+"\n")
	require.NoError(u.t, err)
	for seen := new(bytes.Buffer); !strings.Contains(seen.String(), text); {
		_, err := io.CopyN(seen, stdout, 1)
		require.NoError(u.t, err, "the output has no %q:\n%s", text, seen)
	}
	return cmd
}

var snapshotLine = regexp.MustCompile(`(?m)^\[snapshot ([0-9a-f-]{36}), parent (\S+)\]$`)

// requireChain checks that the output shows n snapshots, each the parent of the next.
func requireChain(t *testing.T, output string, n int) {
	t.Helper()
	lines, parent := snapshotLine.FindAllStringSubmatch(output, -1), "none"
	require.Len(t, lines, n, output)
	for _, line := range lines {
		require.Equal(t, parent, line[2], output)
		parent = line[1]
	}
}
