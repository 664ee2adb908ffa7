package demotest

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// User runs the program that [Main] built, any number of times.
type User struct {
	Dir string // The program's working directory, empty at first.
	t   *testing.T
	env []string
}

// NewUser returns a user whose whole environment is env, as NAME=value.
func NewUser(t *testing.T, env ...string) *User {
	t.Helper()
	require.NotEmpty(t, program, "TestMain must call demotest.Main")
	return &User{Dir: t.TempDir(), t: t, env: append([]string{"SYSTEMROOT=" + os.Getenv("SYSTEMROOT"), "GORACE=atexit_sleep_ms=0"}, env...)}
}

// Command returns the program, not yet started. It is killed when the test ends.
func (u *User) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.t.Context(), 2*time.Minute)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = u.Dir, u.env
	return cmd
}

// Try runs the program to the end of its input.
func (u *User) Try(input string, args ...string) (stdout, stderr string, status int) {
	u.t.Helper()
	var out, errs bytes.Buffer
	cmd := u.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	err := cmd.Run()
	require.NotNil(u.t, cmd.ProcessState, "%v", err)
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// Say is Try for a run that must succeed.
func (u *User) Say(input string, args ...string) string {
	u.t.Helper()
	stdout, stderr, status := u.Try(input, args...)
	require.Empty(u.t, stderr)
	require.Zero(u.t, status)
	return stdout
}

// Start sends a line and keeps the input open. It returns once the output has shown the text.
func (u *User) Start(line, text string, args ...string) *exec.Cmd {
	u.t.Helper()
	cmd := u.Command(args...)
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

// Offline clears the model's variables, for a test that calls demo.Genkit in its own process.
func Offline(t *testing.T) {
	for _, name := range []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OLLAMA_HOST"} {
		t.Setenv(name, "")
	}
}
