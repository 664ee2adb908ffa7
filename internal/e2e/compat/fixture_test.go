package compat_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
	"github.com/turnloop-go/turnloop/store/memstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// format is a directory of fixtures.
type format string

func (f format) file(name string) []byte { return must(os.ReadFile(filepath.Join(string(f), name))) }

func (f format) decode(t *testing.T, name string, into any) {
	decoder := json.NewDecoder(bytes.NewReader(f.file(name)))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(into))
}

func eachFormat(t *testing.T, test func(*testing.T, format)) {
	dirs := must(filepath.Glob("testdata/v*"))
	require.Contains(t, dirs, filepath.Join("testdata", "v1"))
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, format(dir)) })
	}
}

// fixture is a copy of one store's contents, with what they must read as.
type fixture struct {
	*agents
	format
	admin      *admin.Admin
	sessions   []session
	ids        map[string][]string // By session ID.
	imported   bool                // An export has no keys, streams, steps or jobs.
	hasStreams bool                // A file has none.
	imitated   bool                // By miniredis, which is slow to run a script.
}

// source is one store in a directory of fixtures.
type source struct {
	name, ids string
	load      func(*testing.T, format) store.Catalog
}

var sources = []source{
	{"bolt", "bolt", copyBolt},
	{"export", "bolt", importExport},
	{"redis", "redis", func(t *testing.T, dir format) store.Catalog {
		return copyRedis(t, dir, testrig.StartRedis(t).Client(t))
	}},
	{"redis in 2010", "redis", redisIn(2010)},
	{"redis in 2090", "redis", redisIn(2090)},
}

// eachStore gives a test a fresh copy of each store of each format.
func eachStore(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	eachFormat(t, func(t *testing.T, dir format) {
		for _, s := range sources {
			s.run(t, dir, test)
		}
	})
	for _, dir := range postgresFormats(t) {
		source{"postgres " + filepath.Base(string(dir)), "postgres", copyPostgres}.run(t, dir, test)
	}
}

func (s source) run(t *testing.T, dir format, test func(*testing.T, *fixture)) {
	t.Run(s.name, func(t *testing.T) {
		t.Parallel()
		st := s.load(t, dir)
		var ids map[string]map[string][]string
		dir.decode(t, "ids.json", &ids)
		f := &fixture{
			agents: &agents{t: t, store: st}, format: dir, admin: admin.New(st), ids: ids[s.ids],
			imported: s.name == "export", hasStreams: s.ids != "bolt", imitated: strings.HasPrefix(s.name, "redis in"),
		}
		f.minutes.Store(1000)
		dir.decode(t, "sessions.json", &f.sessions)
		test(t, f)
		f.shutdown() // Or a post's turn could be saved between two reads of the check.
		f.requireKept(t)
	})
}

func copyBolt(t *testing.T, dir format) store.Catalog {
	path := filepath.Join(t.TempDir(), "copy.db")
	data := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(dir.file("bolt.db.gz"))))))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return openBolt(t, path)
}

func openBolt(t *testing.T, path string) *boltstore.Store {
	st, err := boltstore.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	return st
}

func importExport(t *testing.T, dir format) store.Catalog {
	st := memstore.New()
	_, err := admin.New(st).Import(t.Context(), bytes.NewReader(dir.file("export.jsonl")))
	require.NoError(t, err)
	return st
}

func copyRedis(t *testing.T, dir format, rdb *redis.Client) store.Catalog {
	loadRedis(t, rdb, dir.file("redis.txt"))
	return redisstore.New(rdb)
}

// redisIn shows that the fixture does not depend on the date.
func redisIn(year int) func(*testing.T, format) store.Catalog {
	return func(t *testing.T, dir format) store.Catalog {
		server := miniredis.RunT(t)
		offset := time.Until(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		server.SetTime(time.Now().Add(offset))
		go func() { // What is put off must come up again.
			for t.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
				server.SetTime(time.Now().Add(offset))
			}
		}()
		rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), ReadTimeout: patience})
		t.Cleanup(func() { assert.NoError(t, rdb.Close()) })
		return copyRedis(t, dir, rdb)
	}
}

// requireKept checks that, whatever a test has added, each session verifies and
// still begins with its frozen snapshots. Only a dead worker's run may move on.
func (f *fixture) requireKept(t *testing.T) {
	for _, want := range f.sessions {
		got, ids := describe(t, f.admin, want.ref())
		verified, err := f.admin.Verify(t.Context(), want.ref())
		require.NoError(t, err, want.ID)
		require.Len(t, ids, verified, want.ID)
		require.GreaterOrEqual(t, len(ids), len(want.Snapshots), want.ID)
		for i, snap := range want.Snapshots {
			if snap.Status != string(chat.StatusPending) {
				require.Equal(t, f.ids[want.ID][i], ids[i], "session %s, snapshot %d", want.ID, i)
				require.Equal(t, snap, got.Snapshots[i], "session %s, snapshot %d", want.ID, i)
			}
		}
	}
}

func list(t *testing.T, adm *admin.Admin, q admin.Query) (refs []admin.Ref) {
	for {
		page, next, err := adm.Sessions(t.Context(), q)
		require.NoError(t, err)
		for _, s := range page {
			refs = append(refs, s.Ref)
		}
		if q.After = next; next == "" {
			return refs
		}
	}
}

func open(agent *runtime.Agent[ledger], sessionID string) *chat.Chat[ledger] {
	return agent.Chat(chat.WithSessionID(sessionID))
}

func send(t *testing.T, c *chat.Chat[ledger], text string, opts ...chat.SendOption) *chat.Response[ledger] {
	t.Helper()
	reply, err := c.Send(t.Context(), text, opts...)
	require.NoError(t, err)
	return reply
}

func answer(t *testing.T, c *chat.Chat[ledger], in *sessionrunner.AgentInput) *chat.Response[ledger] {
	t.Helper()
	reply, err := c.SendInput(t.Context(), in)
	require.NoError(t, err)
	return reply
}

func head(t *testing.T, c *chat.Chat[ledger]) *chat.Snapshot[ledger] {
	t.Helper()
	snap, err := c.Snapshot(t.Context())
	require.NoError(t, err)
	return snap
}

// pending returns the one interrupt that a chat is paused on.
func pending(t *testing.T, c *chat.Chat[ledger]) *chat.Interrupt {
	t.Helper()
	interrupts := head(t, c).Interrupts()
	require.Len(t, interrupts, 1)
	return interrupts[0]
}
