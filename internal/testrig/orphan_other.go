//go:build !linux

package testrig

import "os/exec"

// dieWithParent does nothing here: only Linux has a signal for a parent's death.
func dieWithParent(*exec.Cmd) {}
