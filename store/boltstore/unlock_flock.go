//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package boltstore

import (
	"os"
	"syscall"
)

// unlock frees the lock of a file that bbolt panicked on while opening it. Closing
// is not enough, because the memory map that bbolt left behind holds the lock too.
func unlock(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
}
