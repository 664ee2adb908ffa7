package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
)

func TestTheQuickstartMovesToRedis(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "quickstart.exe")
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "../../examples/quickstart").CombinedOutput()
	require.NoError(t, err, "%s", out)
	quickstart := func(store, input string) string {
		cmd := exec.CommandContext(t.Context(), program, "-store", store)
		cmd.Env, cmd.Stdin = []string{"SYSTEMROOT=" + os.Getenv("SYSTEMROOT")}, strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	file, redis, sh := newPath(t), testrig.AnyRedis(t).URL, on(t, "")
	quickstart(file, "one\ntwo\n")
	assert.Regexp(t, `\nquickstart +quickstart +- +2 `, sh.ok("sessions", "list", "--store", file))
	head := decode[treeJSON](t, sh.ok("sessions", "tree", "quickstart", "--json", "--store", file)).Head

	sh.piping(sh.ok("sessions", "export", "quickstart", "--store", file)).ok("sessions", "import", "--store", redis)
	assert.Contains(t, quickstart(redis, "three\n"), "parent "+head)
	assert.Regexp(t, `(?s)  one\n.*  two\n.*  three\n`, sh.ok("sessions", "show", "quickstart", "--store", redis))
}

func TestImportReadsTheSameFromAnySpelling(t *testing.T) {
	t.Parallel()
	long := hostile + strings.Repeat("a long state, which the export edits ", 30)
	from := on(t, fileWith(t, say("a", "", "one", long, long+"!", "pay bob"), say("b", "ann", "two", "hi")))
	export := from.ok("sessions", "export", "--all")
	for form, text := range map[string]string{
		"as it is":    export,
		"CRLF":        strings.ReplaceAll(export, "\n", "\r\n"),
		"BOM":         "\uFEFF" + export,
		"blank lines": "\n" + strings.ReplaceAll(export, "\n", "\n \n\n"),
	} {
		path := newPath(t)
		to := on(t, path)
		assert.Equal(t, "Imported 2 sessions.\n", to.piping(text).ok("sessions", "import"), form)
		assert.Equal(t, export, to.ok("sessions", "export", "--all"), form)
		assert.Equal(t, []string{path}, filesBeside(t, path))
	}
}

func TestATruncatedImportWritesNothing(t *testing.T) {
	t.Parallel()
	export := on(t, fileWith(t, say("a", "", "one", "hi"), say("a", "", "two", "hi"))).ok("sessions", "export", "--all")
	lines, lastLine := strings.Count(export, "\n"), strings.LastIndex(export[:len(export)-1], "\n")+1
	existing, missing, empty := on(t, fileWith(t)), newPath(t), newPath(t)
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	for _, sh := range []shell{existing, on(t, missing), on(t, empty)} {
		sh.piping(export[:lastLine+9]).fails(exitBadData, fmt.Sprint("line ", lines), "sessions", "import")
		sh.piping(export[:lastLine]).fails(exitBadData, fmt.Sprint("line ", lines-1), "sessions", "import", "-")
		sh.fails(exitBadData, "", "sessions", "import")
		sh.fails(exitNotFound, "nowhere.jsonl", "sessions", "import", "nowhere.jsonl")
	}
	assert.Empty(t, existing.ids())
	assert.Empty(t, filesBeside(t, missing))
	on(t, empty).fails(exitBadData, "it is empty", "sessions", "list")
	on(t, empty).piping(export).ok("sessions", "import")
	assert.Len(t, on(t, empty).ids(), 2)
}

func TestNothingIsOverwrittenUnasked(t *testing.T) {
	t.Parallel()
	path, output := fileWith(t, say("a", "", "one", "first"), say("a", "", "two", "hi")), newPath(t)
	from := on(t, path)
	from.ok("sessions", "export", "two", "-o", output)
	from.fails(exitExists, "--overwrite", "sessions", "export", "one", "-o", output)
	from.fails(exitNotFound, "no sessions", "sessions", "export", "--all", "--agent", "x", "-o", output, "--overwrite")
	kept, err := os.ReadFile(output)
	require.NoError(t, err)
	assert.Equal(t, from.ok("sessions", "export", "two"), string(kept))
	from.fails(exitUsage, "the store itself", "sessions", "export", "one", "-o", path, "--overwrite")
	from.fails(exitUsage, "not a regular file", "sessions", "export", "one", "-o", t.TempDir(), "--overwrite")
	assert.Contains(t, from.ok("sessions", "export", "two", "one", "two", "-o", output, "--overwrite"), "2 sessions")
	assert.Equal(t, []string{output}, filesBeside(t, output))

	to := on(t, fileWith(t, say("a", "", "one", "other")))
	to.fails(exitExists, "--overwrite", "sessions", "import", output)
	assert.Equal(t, []string{"one"}, to.ids())
	to.ok("sessions", "import", output, "--overwrite")
	assert.Contains(t, to.ok("sessions", "show", "one"), "first")
}

func TestAFileThatAppearsMeanwhileIsKept(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	file, err := createFile(path, false)
	require.NoError(t, err)
	defer file.discard()
	require.NoError(t, os.WriteFile(path, []byte("theirs"), 0o600))
	assert.Equal(t, exitExists, exitCode(file.publish()))
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "theirs", string(kept))
}

// The shell checks each output for control characters.
func TestAnExportEscapesControlsAndKeepsThem(t *testing.T) {
	t.Parallel()
	long := strings.Repeat(hostile+"a long state, which the export edits ", 30)
	from, to := on(t, fileWith(t, say("a", hostile, hostile, long, long+hostile, "pay x\u202e", "fail"+hostile))), on(t, newPath(t))
	export := from.ok("sessions", "export", "--all")
	assert.Contains(t, export, `"custom":{"edit":`)
	to.piping(export).ok("sessions", "import")
	for _, snapshot := range decode[treeJSON](t, from.ok("sessions", "tree", hostile, "--json")).Snapshots {
		show := []string{"sessions", "show", hostile, "--json", "--snapshot", snapshot.ID}
		assert.Equal(t, from.ok(show...), to.ok(show...))
	}
}

func TestManySessionsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	one := on(t, fileWith(t, say("a", "ann", "s", "hi"))).ok("sessions", "export", "s")
	var all strings.Builder
	for i := range 3 * readers {
		all.WriteString(strings.Replace(one, `"ann"`, fmt.Sprintf(`"%d"`, i), 1))
	}
	sh := on(t, newPath(t))
	sh.piping(all.String()).ok("sessions", "import")
	assert.Equal(t, all.String(), sh.ok("sessions", "export", "--all"))
}
