package testrig

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// patience bounds every wait in this package. It is long, since it matters only to a test that has failed.
const patience = time.Minute

// Need returns the path of a program. If the program is missing it skips the
// test, or fails it when CI=true.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err == nil {
		return path
	}
	if inCI() {
		t.Fatalf("CI must provide %s: %v", program, err)
	}
	t.Skipf("this test needs %s: %v", program, err)
	return ""
}

func inCI() bool { return os.Getenv("CI") == "true" }
