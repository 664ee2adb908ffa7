//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd)

package boltstore

import "os"

// unlock has nothing to do where closing a file frees its lock.
func unlock(*os.File) {}
