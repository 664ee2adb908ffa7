package demotest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"
)

// program is the path of the built example.
var program string

// Main builds the package under test, runs its tests, checks for leaked
// goroutines and exits. Call it from TestMain.
func Main(m *testing.M) { goleak.VerifyTestMain(afterBuild{m}) }

type afterBuild struct{ m *testing.M }

func (b afterBuild) Run() int {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "example.exe") // Windows needs the suffix, and others ignore it.
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, ".").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "go build: %v\n%s", err, out)
		return 1
	}
	return b.m.Run()
}
