package boltstore

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/turnloop-go/turnloop/store"
)

func written(t *testing.T, data []byte) string {
	t.Helper()
	path := tempPath(t)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// edited changes the file at path through bbolt.
func edited(t *testing.T, path string, edit func(*bolt.Tx) error) string {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(edit))
	require.NoError(t, db.Close())
	return path
}

func TestOpenRefusesAndKeepsABadFile(t *testing.T) {
	withFormat := func(version string) string {
		return edited(t, saved(t, "a"), func(tx *bolt.Tx) error {
			return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(version))
		})
	}
	foreign := edited(t, tempPath(t), func(tx *bolt.Tx) error {
		_, err := tx.CreateBucket([]byte("invoices"))
		return err
	})
	whole := contents(t, saved(t, record(9), record(8)))
	for name, c := range map[string]struct {
		path string
		want error
		text string
	}{
		"short text":        {written(t, []byte("notes\n")), store.ErrCorrupt, "not a turnloop store"},
		"long text":         {written(t, bytes.Repeat([]byte("notes\n"), 20_000)), store.ErrCorrupt, "not a turnloop store"},
		"another program's": {foreign, store.ErrCorrupt, "not a turnloop store"},
		"cut in its header": {written(t, whole[:os.Getpagesize()+100]), store.ErrCorrupt, "damaged"},
		"cut in its data":   {written(t, whole[:3*os.Getpagesize()]), store.ErrCorrupt, "cut short"},
		"unreadable format": {withFormat("one"), store.ErrCorrupt, "format version"},
		"newer format":      {withFormat("2"), store.ErrNewerFormat, "upgrade"},
	} {
		t.Run(name, func(t *testing.T) {
			before := contents(t, c.path)
			for _, opts := range [][]Option{nil, {WithReadOnly()}} {
				_, err := Open(c.path, opts...)
				require.ErrorIs(t, err, c.want)
				require.ErrorContains(t, err, c.text)
			}
			assert.Equal(t, before, contents(t, c.path))
		})
	}
}

func TestOpenRefusesABadPath(t *testing.T) {
	for path, want := range map[string]error{
		"":          status.ErrInvalidArgument,
		t.TempDir(): status.ErrInvalidArgument,
		filepath.Join(t.TempDir(), "absent", "sessions.db"): fs.ErrNotExist,
	} {
		_, err := Open(path)
		require.ErrorIs(t, err, want, path)
	}
}

func TestOpenFinishesAnInterruptedCreation(t *testing.T) {
	empty := written(t, nil)
	_, err := Open(empty, WithReadOnly())
	require.ErrorIs(t, err, store.ErrCorrupt)

	blank := edited(t, tempPath(t), func(*bolt.Tx) error { return nil })
	reader := open(t, blank, WithReadOnly())
	view, err := reader.Read(t.Context(), key, store.Query{})
	require.NoError(t, err)
	assert.Zero(t, view.Len)
	require.NoError(t, reader.Close())

	for _, path := range []string{empty, blank} {
		require.NoError(t, open(t, path).Commit(t.Context(), key, store.Change{Force: true, Records: []string{"a"}}))
	}
}

func TestChangedValueIsCorrupt(t *testing.T) {
	whole := contents(t, saved(t, "the record"))
	for _, text := range []string{"the record", "the head", "the value"} {
		st := open(t, written(t, bytes.ReplaceAll(whole, []byte(text), bytes.ToUpper([]byte(text)))))
		query := store.Query{Newest: 1, Marks: []string{"mark"}}
		_, err := st.Acquire(t.Context(), key, store.Bid{Token: "token", TTL: time.Hour, Query: query})
		require.ErrorIs(t, err, store.ErrCorrupt, text)
		_, err = st.Renew(t.Context(), key, "token", time.Hour)
		require.ErrorIs(t, err, store.ErrLeaseLost, "a failed bid holds nothing")
	}
}

func TestRemovedValueIsMissing(t *testing.T) {
	for _, removed := range [][]byte{[]byte(headerKey), recordKey(0), recordKey(1), recordKey(2)} {
		st := open(t, edited(t, saved(t, "a", "b", "c"), func(tx *bolt.Tx) error {
			return tx.Bucket([]byte(sessionsBucket)).Bucket(sessionKey(key)).Delete(removed)
		}))
		_, err := st.Read(t.Context(), key, store.Query{Newest: 3})
		require.ErrorIs(t, err, store.ErrDataMissing)
	}
}

// Whichever page is overwritten, the answer is right or an error, and the file is freed.
func TestOverwrittenPage(t *testing.T) {
	t.Parallel()
	var records []string
	for at := range 12 {
		records = append(records, record(at))
	}
	whole, size := contents(t, saved(t, records...)), os.Getpagesize()
	use := func(path string) error {
		st, err := Open(path)
		if err != nil {
			return err
		}
		defer func() { require.NoError(t, st.Close()) }()
		found, err := st.Scan(t.Context(), key, 0, len(records))
		if err == nil {
			require.Equal(t, records, found)
		}
		return errors.Join(err, st.Commit(t.Context(), key, store.Change{Force: true, At: len(records), Records: []string{"z"}}))
	}
	noticed := 0
	for start := 2 * size; start < len(whole); start += size {
		for _, fill := range []byte{0x00, 0xff} {
			damaged := bytes.Clone(whole)
			copy(damaged[start:], bytes.Repeat([]byte{fill}, size))
			path := written(t, damaged)
			if err := use(path); err != nil {
				noticed++
				require.ErrorIs(t, err, status.ErrDataLoss)
				require.ErrorIs(t, use(path), status.ErrDataLoss)
			}
		}
	}
	assert.Positive(t, noticed)
}

func TestDamagedSessionIsListedAndCanBeDeleted(t *testing.T) {
	for name, damage := range map[string]func(*bolt.Tx) error{
		"header": func(tx *bolt.Tx) error {
			return tx.Bucket([]byte(sessionsBucket)).Bucket(sessionKey(key)).Put([]byte(headerKey), []byte("noise"))
		},
		"index": func(tx *bolt.Tx) error {
			index := tx.Bucket([]byte(indexBucket))
			entry, _ := index.Cursor().First()
			return index.Put(bytes.Clone(entry), []byte("noise"))
		},
	} {
		st := open(t, edited(t, saved(t, "a"), damage))
		page, _, err := st.Sessions(t.Context(), store.SessionQuery{Limit: 10})
		require.NoError(t, err, name)
		require.Len(t, page, 1, name)
		assert.Equal(t, key, page[0].Key)
		assert.Equal(t, "the ID", page[0].SessionID)

		existed, err := st.Delete(t.Context(), key)
		require.NoError(t, err)
		assert.True(t, existed)
		page, _, err = st.Sessions(t.Context(), store.SessionQuery{Limit: 10})
		require.NoError(t, err)
		assert.Empty(t, page, name)
	}
}
