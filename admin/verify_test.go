package admin_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
	"github.com/turnloop-go/turnloop/store/memstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// forked has three records. The second is on a branch that reading the head never touches.
func forked(t *testing.T) (file, sideID string) {
	st := memstore.New()
	c := startClerk(t, st)
	root, side := c.say("root"), c.say("side branch")
	_, err := c.at(root.SnapshotID).Send(t.Context(), "main")
	require.NoError(t, err)
	return exported(t, st, ref), side.SnapshotID
}

// requireDamage also checks that Overwrite mends the session.
func requireDamage(t *testing.T, st store.Catalog, file string, want error, text string) {
	t.Helper()
	_, err := admin.New(st).Verify(t.Context(), ref)
	require.ErrorIs(t, err, want)
	require.ErrorContains(t, err, text)
	_, err = load(t, st, file)
	require.ErrorIs(t, err, admin.ErrExists)
	mustLoad(t, st, file, admin.WithOverwrite())
	require.Len(t, everySnapshot(t, st), 3)
}

func TestVerifyFindsDamageInRedis(t *testing.T) {
	t.Parallel()
	file, _ := forked(t)
	rdb, ctx := testrig.StartRedis(t).Client(t), t.Context()
	st := redisstore.New(rdb)
	mustLoad(t, st, file)
	logs := rdb.Keys(ctx, "*:log").Val()
	require.Len(t, logs, 1)
	log, stem := logs[0], logs[0][:len(logs[0])-len("log")]
	records := rdb.LRange(ctx, log, 0, -1).Val()

	for _, c := range []struct {
		command []any
		want    error
		text    string
	}{
		{[]any{"LSET", log, 1, records[1] + "x"}, store.ErrCorrupt, "record 1: its checksum"},
		{[]any{"LSET", log, 1, records[0]}, store.ErrCorrupt, "also in record 0"},
		{[]any{"HSET", stem + "meta", "head", "another"}, store.ErrCorrupt, "record 2: it is not the head"},
		{[]any{"RPOP", log}, store.ErrDataMissing, "missing"},
		{[]any{"DEL", log}, store.ErrDataMissing, "missing"},
		{[]any{"DEL", stem + "marks"}, store.ErrDataMissing, "missing"},
		{[]any{"DEL", stem + "meta"}, store.ErrDataMissing, "missing"},
	} {
		require.NoError(t, rdb.Do(ctx, c.command...).Err())
		assert.ErrorIs(t, admin.New(st).Export(ctx, io.Discard, ref), c.want)
		requireDamage(t, st, file, c.want, c.text)
	}
}

func TestVerifyFindsDamageInABoltFile(t *testing.T) {
	t.Parallel()
	file, _ := forked(t)
	path := filepath.Join(t.TempDir(), "sessions.db")
	st, err := boltstore.Open(path)
	require.NoError(t, err)
	mustLoad(t, st, file)
	require.NoError(t, st.Close())
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("side branch"), []byte("SIDE BRANCH")), 0o600))

	st, err = boltstore.Open(path)
	require.NoError(t, err)
	defer st.Close()
	requireDamage(t, st, file, store.ErrCorrupt, "record 1")
}

func TestVerifyChecksMarks(t *testing.T) {
	t.Parallel()
	file, side := forked(t)
	key := store.Key{Agent: ref.Agent, Tag: snapid.Tag(ref.ID)}
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		mustLoad(t, st, file)
		for _, c := range []struct {
			mark store.Mark
			want error
			text string
		}{
			{store.Mark{Name: journal.Mark(side)}, store.ErrDataMissing, "record 1: its snapshot " + side + " has no mark"},
			{store.Mark{Name: journal.Mark(side), Value: "2"}, store.ErrCorrupt, side + ` gives the position "2"`},
			{store.Mark{Name: "run", Value: `{"id":"` + side + `"}`}, store.ErrCorrupt, "is marked as running"},
		} {
			_, err := st.Acquire(t.Context(), key, store.Bid{Token: "test", TTL: patience})
			require.NoError(t, err)
			require.NoError(t, st.Commit(t.Context(), key, store.Change{Token: "test", Marks: []store.Mark{c.mark}, Release: true}))
			requireDamage(t, st, file, c.want, c.text)
		}
	})
}

func TestRunThatSettlesDuringVerifyIsNotDamage(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		c := startClerk(t, st)
		task, err := c.session().Detach(t.Context(), "hold")
		require.NoError(t, err)
		c.awaitHeld()
		n, err := admin.New(atCall(st, "Scan", 1, func() error {
			close(c.release)
			_, err := task.Wait(t.Context())
			return err
		})).Verify(t.Context(), ref)
		require.NoError(t, err)
		assert.Equal(t, 1, n)
	})
}
