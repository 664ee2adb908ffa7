package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// newFile is written beside its path, and appears there whole or not at all.
// Only its owner can read it.
type newFile struct {
	*os.File
	path      string
	overwrite bool
}

// createFile starts a file. The caller must discard it, even once it is published.
func createFile(path string, overwrite bool) (*newFile, error) {
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return nil, usagef("cannot write %q: it is not a regular file", path)
		}
		if !overwrite {
			return nil, fileExists(path)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil { // A link goes on pointing at it.
			return nil, err
		}
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".turnloop-*.tmp")
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		return nil, fmt.Errorf("cannot create %q: %w", path, pathErr.Err)
	}
	return &newFile{file, path, overwrite}, err
}

func fileExists(path string) error {
	return exitf(exitExists, "%q exists already: add --overwrite to replace it", path)
}

func (f *newFile) publish() error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	defer f.syncName()
	if !f.overwrite {
		// Unlike a rename, a link fails if the file has appeared meanwhile. Not every file system has links.
		if os.Link(f.Name(), f.path) == nil {
			return nil
		}
		if _, err := os.Lstat(f.path); err == nil {
			return exitf(exitExists, "%q exists by now, and was left as it is", f.path)
		}
	}
	return os.Rename(f.Name(), f.path)
}

// syncName makes the name safe from a power cut, where the system allows that.
func (f *newFile) syncName() {
	if dir, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

func (f *newFile) discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}
