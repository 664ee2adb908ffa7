package testrig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const roleVariable = "TURNLOOP_TEST_CHILD"

// ChildMain belongs at the top of TestMain. In a process that [StartChild]
// started for this role, it calls run and exits. Elsewhere it does nothing.
func ChildMain(role string, run func(args []string) error) {
	if os.Getenv(roleVariable) != role {
		return
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Child is a copy of the test binary that talks in lines on its standard input and output.
type Child struct {
	t              testing.TB
	proc           *process
	stdin          io.WriteCloser
	stdout, stderr *output
}

// StartChild runs the test binary again in a role that TestMain gives to
// [ChildMain]. The child is killed when the test ends.
func StartChild(t testing.TB, role string, args ...string) *Child {
	t.Helper()
	require.Empty(t, os.Getenv(roleVariable), "a child is running tests: TestMain must call ChildMain for its role")
	self, err := os.Executable()
	require.NoError(t, err)

	c := &Child{t: t, stdout: newOutput(), stderr: newOutput()}
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stdout, cmd.Stderr = c.stdout, c.stderr
	c.stdin, err = cmd.StdinPipe()
	require.NoError(t, err)
	c.proc, err = startProcess(cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		c.Kill()
		if t.Failed() {
			t.Logf("standard error of child %q:\n%s", role, c.stderr)
		}
	})
	return c
}

// Send writes a line to the child.
func (c *Child) Send(line string) {
	c.t.Helper()
	_, err := io.WriteString(c.stdin, line+"\n")
	require.NoError(c.t, err)
}

// Line waits for the child's next line, and fails the test if none comes.
func (c *Child) Line() string {
	c.t.Helper()
	line, ok := c.stdout.line(c.proc.exited)
	require.True(c.t, ok, "the child printed no further line")
	return line
}

// Wait closes the child's input and returns the error with which it exits.
func (c *Child) Wait() error {
	c.t.Helper()
	_ = c.stdin.Close() // already closed if the child has exited
	select {
	case <-c.proc.exited:
	case <-time.After(patience):
		c.t.Fatal("the child did not exit")
	}
	return c.proc.err
}

// Kill ends the child as kill -9 does, and waits until it is gone.
func (c *Child) Kill() { c.proc.kill() }
