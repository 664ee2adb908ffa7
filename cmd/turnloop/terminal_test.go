//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/store/memstore"
)

const ctrlC, ctrlD = "\x03", "\x04"

// person sits at the command's terminal.
type person struct {
	t   *testing.T
	cmd *exec.Cmd
	tty *os.File
}

func atTerminal(t *testing.T, args ...string) *person {
	t.Helper()
	cmd := process(t, args...)
	tty, err := pty.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = tty.Close()
		_ = cmd.Wait() // The test's context has killed it, if it still ran.
	})
	return &person{t, cmd, tty}
}

// types presses keys, and returns what the terminal shows up to the last of the texts.
func (p *person) types(keys string, texts ...string) (all string) {
	p.t.Helper()
	_, err := p.tty.WriteString(keys)
	require.NoError(p.t, err)
	for _, text := range texts {
		var seen strings.Builder
		for !strings.HasSuffix(seen.String(), text) {
			_, err := io.CopyN(&seen, p.tty, 1)
			require.NoError(p.t, err, "the terminal has no %q:\n%s", text, seen.String())
		}
		all += seen.String()
	}
	return all
}

func (p *person) exits(code int) {
	p.t.Helper()
	rest, _ := io.ReadAll(p.tty) // It fails once the command has gone.
	_ = p.cmd.Wait()
	assert.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), "%s", rest)
}

func TestChatAtATerminal(t *testing.T) {
	t.Parallel()
	eachAgent(t, func(t *testing.T, url string, _ bool) {
		p := atTerminal(t, "chat", url)
		p.types("", "> ")
		p.types("pay bob\n", `Waiting for approval: pay {"to":"bob"}`, "s(kip): ")
		p.types("maybe\n", "one of these answers", "s(kip): ")
		p.types("y\n", `tool said "paid bob"`, "> ")
		p.types("hang\n", "re:hang")
		p.types(ctrlC, "[aborted]", "> ")
		p.types("fail\n", "turn failed", "> ")
		p.types("half a line"+ctrlC, "Ctrl-C again", "> ")
		p.types("again\n", "re:again after pay bob", "> ")
		p.types(ctrlD)
		p.exits(exitOK)
	})
}

func TestCtrlCAbortsTheTurnOnTheServer(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	fill(t, st, say("shop", "", "s", "pay bob"))
	p := atTerminal(t, "chat", serveShop(t, st), "--session", "s")
	p.types("", "user:", "pay bob", "Waiting for approval", "s(kip): ")
	p.types(ctrlC, "unanswered", "> ")
	p.types("hang\n", "re:hang")
	p.types(ctrlC, "[aborted] the turn was stopped", "> ")
	head, err := admin.New(st).Snapshot(t.Context(), admin.Ref{Agent: "shop", ID: "s"}, "")
	require.NoError(t, err)
	assert.Equal(t, chat.StatusAborted, head.Status)
	p.types(ctrlC, "Ctrl-C again", "> ")
	p.types(ctrlC)
	p.exits(130)
}

func TestDeleteAsksAtATerminal(t *testing.T) {
	t.Parallel()
	path := fileWith(t, say("a", "ann", "one", "hi"), say("a", "ann", "two", "hi"))
	for keys, code := range map[string]int{"\n": exitFailure, "nope\n": exitFailure, ctrlD: exitFailure, ctrlC: 130} {
		p := atTerminal(t, "sessions", "delete", "--all", "--owner", "ann", "--store", path)
		p.types("", `Delete 2 sessions of owner "ann"?`, "[y/N] ")
		p.types(keys)
		p.exits(code)
	}
	p := atTerminal(t, "sessions", "delete", "one", "--store", path)
	p.types("", `Delete session "one"`, "[y/N] ")
	p.types("Y\n", "Deleted")
	p.exits(exitOK)
	assert.Equal(t, []string{"two"}, on(t, path).ids())
}

func TestAnInterruptedImportLeavesNoFile(t *testing.T) {
	t.Parallel()
	for sig, code := range map[os.Signal]int{os.Interrupt: 130, syscall.SIGTERM: 143} {
		path := newPath(t)
		cmd := process(t, "sessions", "import", "--store", path)
		stdin, err := cmd.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		_, err = io.WriteString(stdin, strings.Repeat(strings.Repeat(" ", 1023)+"\n", 2048)) // More than a pipe holds, so it is reading.
		require.NoError(t, err)
		require.NoError(t, cmd.Process.Signal(sig))
		_ = cmd.Wait()
		assert.Equal(t, code, cmd.ProcessState.ExitCode())
		assert.Empty(t, filesBeside(t, path))
	}
}

func TestInspectServesUntilCtrlC(t *testing.T) {
	t.Parallel()
	cmd := process(t, "inspect", "--listen", "127.0.0.1:0", "--allow-host", "ops.example", "--store", fileWith(t, say("a", "", "alice-1", "hi")))
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	for host, want := range map[string]int{"": http.StatusOK, "ops.example": http.StatusOK, "other.example": http.StatusForbidden} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.TrimSpace(url)+"_inspector/sessions", nil)
		require.NoError(t, err)
		req.Host, req.Close = host, true
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		body, _ := io.ReadAll(resp.Body)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, want, resp.StatusCode, host)
		assert.Equal(t, want == http.StatusOK, strings.Contains(string(body), "alice-1"), host)
	}
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	assert.NoError(t, cmd.Wait())
}
