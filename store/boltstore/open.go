package boltstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/firebase/genkit/go/core/status"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/turnloop-go/turnloop/store"
)

// lockWait lets a process that is just exiting hand the file over.
const lockWait = 250 * time.Millisecond

// openFile inspects an existing file read-only first, since bbolt may write to
// a file, and trusts it, as soon as it opens it for writing.
func openFile(path string, cfg config) (*file, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !cfg.readOnly:
		return openChecked(path, false)
	case err != nil:
		return nil, openError(path, err)
	case !info.Mode().IsRegular():
		return nil, status.Errorf(status.ErrInvalidArgument, "%q cannot be a store: it is not a regular file", path)
	case info.Size() == 0 && cfg.readOnly:
		return nil, status.Errorf(store.ErrCorrupt, "%q is not a turnloop store: it is empty", path)
	case info.Size() == 0:
		return openChecked(path, false)
	}
	f, err := openChecked(path, true)
	if err != nil || cfg.readOnly {
		return f, err
	}
	if err := f.guard(f.db.Close); err != nil {
		return nil, err
	}
	return openChecked(path, false)
}

// openChecked opens the file and checks its format. Unless readOnly, it lays out a blank file.
func openChecked(path string, readOnly bool) (*file, error) {
	f := &file{path: path}
	var handle *os.File
	err := f.guard(func() (err error) {
		f.db, err = bolt.Open(path, 0o600, &bolt.Options{
			Timeout:      lockWait,
			ReadOnly:     readOnly,
			FreelistType: bolt.FreelistMapType,
			OpenFile: func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
				handle, err = os.OpenFile(name, flag, mode) //nolint:gosec // The caller chooses the path.
				return handle, err
			},
		})
		handle = nil // bbolt returned, so it owns the handle or has closed it
		return openError(path, err)
	})
	if err != nil {
		if handle != nil {
			unlock(handle)
			_ = handle.Close()
		}
		return nil, err
	}
	if err = f.view(f.checkFormat); err == nil && f.blank && !readOnly {
		err = f.layOut()
	}
	if err != nil {
		_ = f.db.Close()
		return nil, err
	}
	return f, nil
}

func openError(path string, err error) error {
	var errno syscall.Errno
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return status.Errorf(ErrLocked,
			"the store %q is in use by another process: stop that process, or use Redis to share sessions", path)
	case errors.Is(err, fs.ErrNotExist):
		return status.Errorf(status.ErrNotFound, "cannot open the store: %w", err)
	case errors.As(err, &errno):
		return status.Errorf(store.ErrUnavailable, "cannot open the store %q: %w", path, err)
	default:
		return status.Errorf(store.ErrCorrupt, "%q is not a turnloop store, or is damaged: %w", path, err)
	}
}

// checkFormat accepts a whole file of our format, or a blank one, which is what
// a crash during the first Open leaves.
func (f *file) checkFormat(tx *bolt.Tx) error {
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return f.errDamaged("it was cut short at %d of %d bytes", info.Size(), tx.Size())
	}
	if first, _ := tx.Cursor().First(); first == nil {
		f.blank = true
		return nil
	}
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return status.Errorf(store.ErrCorrupt, "%q is not a turnloop store: it holds another program's data", f.path)
	}
	version, err := strconv.Atoi(string(meta.Get([]byte(formatKey))))
	switch {
	case err != nil || version < 1:
		return f.errDamaged("its format version is unreadable")
	case version > formatVersion:
		return status.Errorf(store.ErrNewerFormat,
			"the store %q has format version %d, and this build reads up to %d: upgrade turnloop", f.path, version, formatVersion)
	case tx.Bucket([]byte(sessionsBucket)) == nil || tx.Bucket([]byte(expiriesBucket)) == nil || tx.Bucket([]byte(indexBucket)) == nil:
		return f.errDamaged("a bucket is missing")
	}
	return nil
}

func (f *file) layOut() error {
	err := f.update(func(tx *bolt.Tx) error {
		for _, name := range []string{metaBucket, sessionsBucket, expiriesBucket, indexBucket} {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(strconv.Itoa(formatVersion)))
	})
	if err != nil {
		return err
	}
	f.blank = false
	// A new file's name is safe from a power cut only once its directory is
	// synced, which not every system allows.
	if dir, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}
