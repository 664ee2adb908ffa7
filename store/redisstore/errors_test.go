package redisstore

import (
	"crypto/rand"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

func TestLostRepliesChangeNothing(t *testing.T) {
	t.Parallel()
	proxy := testrig.StartProxy(t, testrig.AnyRedis(t).Addr)
	s := newSession(t, proxy.Client(t))
	lose := func(match string, call func()) {
		dropped := proxy.DropReply(match)
		call()
		select {
		case <-dropped:
		default:
			t.Fatal("no reply was dropped")
		}
	}

	var change store.Change
	lose("wake:", func() { change = s.hold() })
	lose(change.Records[0], func() { s.commit(change) })
	assert.Equal(t, change.Records, s.read(store.Query{Newest: 9}).Records)

	token := s.hold().Token
	epoch := s.read(store.Query{}).Lease.Epoch
	event := store.Event{Seq: 1, Data: "last words"}
	lose(event.Data, func() { s.commit(store.Change{Token: token, Event: event, EventTTL: time.Hour, Release: true}) })
	view := s.read(store.Query{Epoch: epoch})
	assert.Equal(t, []store.Event{event}, view.Events)
	assert.Zero(t, view.Lease)
}

func TestDelayedBidTakesNoLease(t *testing.T) {
	t.Parallel()
	s := newSession(t, testrig.AnyRedis(t).Client(t))
	change := s.hold()
	s.commit(change)
	assert.False(t, s.bid(store.Bid{Token: change.Token, TTL: time.Hour, Queue: 1}).Granted)

	require.NoError(t, s.st.Release(t.Context(), s.key, "overtaken"))
	assert.False(t, s.bid(store.Bid{Token: "overtaken", TTL: time.Hour, Queue: 1}).Granted)
	s.turn()
}

func TestScriptFlushGoesUnnoticed(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	s := newSession(t, client)
	s.turn()
	change := s.hold()
	require.NoError(t, client.ScriptFlush(t.Context()).Err())
	s.commit(change)
	s.turn()
	assert.Equal(t, 3, s.read(store.Query{}).Len)
}

func TestRefusedCommitChangesNothing(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][2][]any{
		"maxmemory":   {{"config", "set", "maxmemory", 1}, {"config", "set", "maxmemory", 0}},
		"no replicas": {{"config", "set", "min-replicas-to-write", 1}, {"config", "set", "min-replicas-to-write", 0}},
		"no writes":   {{"acl", "setuser", "default", "-@write"}, {"acl", "setuser", "default", "+@all"}},
		"no scripts":  {{"acl", "setuser", "default", "-@scripting"}, {"acl", "setuser", "default", "+@all"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := testrig.StartRedis(t).Client(t)
			s := newSession(t, client)
			first := s.hold()
			first.Marks = []store.Mark{{Name: "m", Value: "kept", TTL: time.Hour}}
			s.commit(first)
			plain := s.hold()
			marked, streamed := plain, plain
			marked.Marks = []store.Mark{{Name: "m"}}
			streamed.Event, streamed.EventTTL = store.Event{Seq: 1, Data: "chunk"}, time.Hour
			query := store.Query{Newest: 9, Marks: []string{"m"}, Epoch: s.read(store.Query{}).Lease.Epoch}
			before := s.read(query)

			require.NoError(t, client.Do(t.Context(), commands[0]...).Err())
			for _, change := range []store.Change{plain, marked, streamed} {
				require.ErrorIs(t, s.st.Commit(t.Context(), s.key, change), store.ErrRefused)
			}
			require.NoError(t, client.Do(t.Context(), commands[1]...).Err())

			after := s.read(query)
			after.Lease.Remaining = before.Lease.Remaining
			assert.Equal(t, before, after)
			s.commit(plain)
		})
	}
}

func TestLeasesEndAtMaxmemory(t *testing.T) {
	t.Parallel()
	client := testrig.StartRedis(t).Client(t)
	s, ctx := newSession(t, client), t.Context()
	s.turn()
	token := s.hold().Token
	require.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())

	require.NoError(t, s.st.Stop(ctx, s.key, s.read(store.Query{Follow: time.Hour}).Lease.Epoch))
	stopped, err := s.st.Renew(ctx, s.key, token, 3*time.Hour)
	require.NoError(t, err)
	assert.True(t, stopped)
	assert.Greater(t, s.read(store.Query{}).Lease.Remaining, 2*time.Hour)
	require.NoError(t, s.st.Release(ctx, s.key, token))
	assert.Zero(t, s.read(store.Query{}).Lease)
}

func TestDamageIsAnError(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	for name, damage := range map[string]struct {
		command string
		keys    []string
		args    []any
		want    error
	}{
		"no meta":        {"del", []string{"meta"}, nil, store.ErrDataMissing},
		"no log":         {"del", []string{"log"}, nil, store.ErrDataMissing},
		"no marks":       {"del", []string{"marks"}, nil, store.ErrDataMissing},
		"only meta":      {"del", []string{"log", "marks"}, nil, store.ErrDataMissing},
		"only log":       {"del", []string{"meta", "marks"}, nil, store.ErrDataMissing},
		"only marks":     {"del", []string{"meta", "log"}, nil, store.ErrDataMissing},
		"shorter log":    {"rpop", []string{"log"}, nil, store.ErrDataMissing},
		"longer log":     {"rpush", []string{"log"}, []any{"stray"}, store.ErrCorrupt},
		"wrong type":     {"set", []string{"log"}, []any{"text"}, store.ErrCorrupt},
		"garbled length": {"hset", []string{"meta"}, []any{"len", "two"}, store.ErrCorrupt},
		"garbled purge":  {"hset", []string{"meta"}, []any{"purge", "soon"}, store.ErrCorrupt},
		"newer layout":   {"hset", []string{"meta"}, []any{"format", 2}, store.ErrNewerFormat},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, client, WithPrefix(rand.Text()))
			s.turn()
			s.turn()
			change := s.hold()
			command := []any{damage.command}
			for _, key := range damage.keys {
				command = append(command, s.redisKey(key))
			}
			require.NoError(t, client.Do(t.Context(), append(command, damage.args...)...).Err())
			for call, err := range s.scriptErrors(change) {
				assert.ErrorIs(t, err, damage.want, call)
			}
		})
	}
}

func TestOutageIsUnavailable(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t, "--appendonly", "yes", "--appendfsync", "always")
	client := redis.NewClient(&redis.Options{Addr: server.Addr, MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	s := newSession(t, client)
	s.turn()
	change := s.hold()

	server.Kill()
	errs := s.scriptErrors(change)
	_, errs["Scan"] = s.st.Scan(t.Context(), s.key, 0, 1)
	for call, err := range errs {
		require.ErrorIs(t, err, store.ErrUnavailable, call)
		require.NotErrorIs(t, err, store.ErrRefused, call)
	}
	assert.ErrorAs(t, errs["Scan"], new(*net.OpError))

	server.Restart()
	s.commit(change)
	assert.Equal(t, 2, s.read(store.Query{}).Len)
}
