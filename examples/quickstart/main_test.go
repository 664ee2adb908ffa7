package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
)

func TestASecondRunContinuesTheFirst(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"file": nil, "redis": {"-store", testrig.AnyRedis(t).URL}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			first := u.say("one\ntwo\n", args...)
			assert.Regexp(t, `(?s)offline stand-in.*turn 1\..*turn 2\.`, first)

			assert.Contains(t, u.say("elsewhere\n", append(args, "-session", "other")...), "turn 1.")

			second := u.say("three\n", args...)
			assert.Contains(t, second, `This is turn 3. You said "three". Before that you said "two".`+"\n")
			requireChain(t, first+second, 3)

			files, err := os.ReadDir(u.dir)
			require.NoError(t, err)
			assert.Equal(t, name == "file", len(files) > 0)
		})
	}
}

func TestTwoProgramsAtOnceShowOneChain(t *testing.T) {
	t.Parallel()
	const turns = 25
	u, redis := newUser(t), testrig.AnyRedis(t).URL
	var other strings.Builder
	cmd := u.command("-store", redis)
	cmd.Stdin, cmd.Stdout = strings.NewReader(strings.Repeat("a\n", turns)), &other
	require.NoError(t, cmd.Start())
	out := u.say(strings.Repeat("b\n", turns), "-store", redis)
	require.NoError(t, cmd.Wait())

	children := map[string]string{}
	for _, line := range snapshotLine.FindAllStringSubmatch(out+other.String(), -1) {
		children[line[2]] = line[1]
	}
	id := "none"
	for turn := range 2 * turns {
		id = children[id]
		require.NotEmpty(t, id, "the chain ends after %d turns", turn)
	}
}

func TestUntidyInput(t *testing.T) {
	t.Parallel()
	out := newUser(t).say("\uFEFFone\r\n\r\n \t\n" + strings.Repeat("long", 50_000) + "\n\x1b[2Jno ending")
	assert.Contains(t, out, `turn 1. You said "one".`)
	assert.Contains(t, out, `turn 2. You said "longlong`)
	assert.Contains(t, out, `turn 3. You said "\x1b[2Jno ending".`)
	requireChain(t, out, 3)
}

func TestALineThatIsNotUTF8IsNotSent(t *testing.T) {
	t.Parallel()
	stdout, stderr, status := newUser(t).try("caf\xe9\ncafé\n")
	assert.Contains(t, stderr, "not UTF-8")
	assert.Contains(t, stdout, `turn 1. You said "café".`)
	assert.Equal(t, 1, status)
}

func TestBadArgumentsAreExplained(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"session ID is empty":    {"-session", ""},
		"session ID is too long": {"-session", strings.Repeat("x", 300)},
		"store is not named":     {"-store", ""},
		"nowhere":                {"-store", filepath.Join("nowhere", "chat.db")},
		"invalid URL scheme":     {"-store", "postgres://"},
		"does not parse":         {"-store", "redis://user:hunter2@127.0.0.1:port"},
		"unexpected argument":    {"hello"},
	} {
		stdout, stderr, status := newUser(t).try("hi\n", args...)
		assert.Contains(t, stderr, want)
		assert.NotContains(t, stderr, "hunter2")
		assert.NotZero(t, status, want)
		requireChain(t, stdout, 0)
	}
}

func TestRedisBeingDownIsExplained(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t)
	server.Kill()
	_, stderr, status := newUser(t).try("hi\n", "-store", server.URL)
	assert.Contains(t, stderr, "cannot use Redis at "+server.Addr)
	assert.Equal(t, 1, status)
}

func TestASecondProgramIsToldThatTheFileIsInUse(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.start("one", "[snapshot")
	_, stderr, status := u.try("two\n")
	assert.Contains(t, stderr, "in use")
	assert.Equal(t, 1, status)
}
