package boltstore

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
)

// writerEnv makes the test binary a writer to the store that it names.
const writerEnv = "BOLTSTORE_TEST_WRITER"

func record(at int) string { return strconv.Itoa(at) + strings.Repeat(".", at*997%9000) }

// runWriter commits two records at a time, and prints each length that was
// acknowledged, until it is killed or its output is closed.
func runWriter(path string) {
	st, err := Open(path)
	for err == nil {
		var view store.View
		if view, err = st.Acquire(context.Background(), key, store.Bid{Token: "writer", TTL: time.Hour}); err != nil {
			break
		}
		length := strconv.Itoa(view.Len + 2)
		if err = st.Commit(context.Background(), key, store.Change{
			Token: "writer", At: view.Len, Records: []string{record(view.Len), record(view.Len + 1)},
			Head: length, Marks: []store.Mark{{Name: "length", Value: length}},
		}); err == nil {
			_, err = fmt.Fprintln(os.Stdout, length)
		}
	}
	log.Fatal(err)
}

// startWriter returns once a writer process has made some commits. Its result
// kills the process outright, and gives the last length that was acknowledged.
func startWriter(t *testing.T, path string, commits int) (kill func() int) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env, cmd.Stderr = append(os.Environ(), writerEnv+"="+path), os.Stderr
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	lines := bufio.NewScanner(out)
	for range commits {
		require.True(t, lines.Scan(), "the writer ended")
	}
	return func() int {
		require.NoError(t, cmd.Process.Kill())
		last := lines.Text()
		for lines.Scan() {
			last = lines.Text()
		}
		require.Error(t, cmd.Wait())
		length, err := strconv.Atoi(last)
		require.NoError(t, err)
		return length
	}
}

func TestSurvivesKill(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	for round := range 6 {
		t.Run(strconv.Itoa(round), func(t *testing.T) {
			acknowledged := startWriter(t, path, 1+3*round)()
			st := open(t, path)
			view, err := st.Acquire(t.Context(), key, store.Bid{
				Token: "next", TTL: time.Hour, Query: store.Query{Marks: []string{"length"}},
			})
			require.NoError(t, err)
			assert.True(t, view.Granted, "the dead writer's lease is gone")
			assert.Contains(t, []int{acknowledged, acknowledged + 2}, view.Len)
			assert.Equal(t, strconv.Itoa(view.Len), view.Head)
			assert.Equal(t, []string{view.Head}, view.Marks)

			records, err := st.Scan(t.Context(), key, 0, view.Len)
			require.NoError(t, err)
			for at, found := range records {
				require.Equal(t, record(at), found)
			}
		})
	}
}

func TestSecondProcessIsLockedOut(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	kill := startWriter(t, path, 1)
	for _, opts := range [][]Option{nil, {WithReadOnly()}} {
		_, err := Open(path, opts...)
		require.ErrorIs(t, err, ErrLocked)
		require.ErrorContains(t, err, "sessions.db")
	}
	kill()
	open(t, path)
}
