package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const asCommand = "TURNLOOP_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	goleak.VerifyTestMain(m)
}

// process returns the command as a process of its own, for signals and terminals.
func process(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// shell runs the command in this process, with an environment and an input.
type shell struct {
	t     *testing.T
	env   map[string]string
	stdin string
}

func on(t *testing.T, store string) shell {
	return shell{t: t, env: map[string]string{"TURNLOOP_STORE": store}}
}

func (s shell) piping(stdin string) shell {
	s.stdin = stdin
	return s
}

func (s shell) run(args ...string) (stdout, stderr string, code int) {
	s.t.Helper()
	var out, errs bytes.Buffer
	a := &app{stdin: strings.NewReader(s.stdin), stdout: &out, stderr: &errs, getenv: func(name string) string { return s.env[name] }}
	code = a.run(s.t.Context(), args)
	assertPrintable(s.t, errs.String())
	assertPrintable(s.t, out.String())
	return out.String(), errs.String(), code
}

// ok returns the output of a run that must succeed.
func (s shell) ok(args ...string) string {
	s.t.Helper()
	stdout, stderr, code := s.run(args...)
	require.Zero(s.t, code, stderr)
	return stdout
}

// fails checks a run's exit code and its error, and returns that.
func (s shell) fails(want int, text string, args ...string) string {
	s.t.Helper()
	_, stderr, code := s.run(args...)
	assert.Equal(s.t, want, code, "%q: %s", args, stderr)
	assert.Contains(s.t, stderr, text, args)
	return stderr
}

func (s shell) ids(args ...string) (ids []string) {
	s.t.Helper()
	for _, session := range decode[listJSON](s.t, s.ok(append([]string{"sessions", "list", "--json"}, args...)...)).Sessions {
		ids = append(ids, session.ID)
	}
	return ids
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

func assertPrintable(t *testing.T, text string) {
	t.Helper()
	assert.False(t, strings.ContainsFunc(text, func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control)
	}), "a control character in %q", text)
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"sesions":                           "did you mean sessions?",
		"verify":                            "did you mean sessions verify?",
		"sessions lst":                      "did you mean list?",
		"sessions list":                     "--store or TURNLOOP_STORE",
		"sessions list --nope":              "turnloop sessions list --help",
		"sessions list --limit 0":           "at least 1",
		"sessions list --limit 5 --all":     "not both",
		"sessions list --agent=":            "never empty",
		"sessions show":                     "give the session's ID",
		"sessions tree a b":                 `unexpected argument "b"`,
		"sessions export":                   "IDs or --all",
		"sessions export a --all":           "IDs or --all",
		"sessions delete --all -y":          "needs --owner",
		"sessions delete --owner a -y":      "or --all",
		"sessions delete --all --owner= -y": "add --agent",
		"inspect --listen 80":               "must look like",
		"inspect --listen 127.0.0.1:99999":  "must look like",
		"chat":                              "give the agent's URL",
		"chat ftp://x":                      "http://",
	} {
		on(t, "").fails(exitUsage, want, strings.Fields(line)...)
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	sh := on(t, "redis://:hunter2@127.0.0.1")
	assert.Regexp(t, `^turnloop \S+\n$`, sh.ok("--version"))
	for _, line := range []string{"", "chat", "inspect", "sessions", "sessions list", "sessions show", "sessions tree",
		"sessions export", "sessions import", "sessions delete", "sessions verify"} {
		help := sh.ok(append(strings.Fields(line), "--help")...)
		assert.Contains(t, help, "Examples:", line)
		assert.NotContains(t, help, "hunter2")
	}
}
