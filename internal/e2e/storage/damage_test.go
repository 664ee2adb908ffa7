package storage_test

import (
	"context"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// savedSession is three turns in a Redis of their own, for a test to damage.
type savedSession struct {
	rdb   *redis.Client
	store store.Store
	warm  *runtime.Agent[any]
}

func saveSession(t *testing.T) savedSession {
	rdb := testrig.StartRedis(t).Client(t)
	s := savedSession{rdb: rdb, store: redisstore.New(rdb)}
	s.warm = start(t, s.store, count)
	for _, text := range []string{"one", "two", "three"} {
		send(t, s.warm, text)
	}
	return s
}

func (s savedSession) key(t *testing.T, name string) string {
	t.Helper()
	keys, err := s.rdb.Keys(t.Context(), "*:"+name).Result()
	require.NoError(t, err)
	require.Len(t, keys, 1)
	return keys[0]
}

func (s savedSession) records(t *testing.T) []string {
	t.Helper()
	records, err := s.rdb.LRange(t.Context(), s.key(t, "log"), 0, -1).Result()
	require.NoError(t, err)
	return records
}

func requireUnreadable[S any](t *testing.T, agent *runtime.Agent[S], want error, cause string) {
	t.Helper()
	c := agent.Chat(inSession)
	_, err := c.Send(bounded(t), "more")
	require.ErrorIs(t, err, want)
	require.ErrorContains(t, err, cause)
	_, err = c.Snapshot(bounded(t))
	require.ErrorIs(t, err, want)
}

func TestMissingKeyIsAnErrorNeverAShorterHistory(t *testing.T) {
	t.Parallel()
	s, ctx := saveSession(t), t.Context()
	keys, err := s.rdb.Keys(ctx, "*").Result()
	require.NoError(t, err)
	require.NotEmpty(t, keys)
	for _, key := range keys {
		t.Run(key[strings.LastIndex(key, ":")+1:], func(t *testing.T) {
			dump, err := s.rdb.Dump(ctx, key).Result()
			require.NoError(t, err)
			require.NoError(t, s.rdb.Del(ctx, key).Err())

			if strings.HasSuffix(key, ":index") { // It only lists the session.
				requireTurns(t, s.store, "one", "two", "three")
			} else {
				requireUnreadable(t, s.warm, store.ErrDataMissing, "missing")
				requireUnreadable(t, start(t, s.store, count), store.ErrDataMissing, "missing")
			}

			require.NoError(t, s.rdb.Restore(ctx, key, 0, dump).Err(), "the key must not have been made anew")
			requireTurns(t, s.store, "one", "two", "three")
		})
	}
}

func TestUnreadableRecordIsAnErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		damage func(record string) string
		want   error
		cause  string
	}{
		"a changed byte": {func(r string) string { return strings.Replace(r, "turn", "burn", 1) }, store.ErrCorrupt, "corrupt"},
		"cut short":      {func(r string) string { return r[:len(r)/2] }, store.ErrCorrupt, "corrupt"},
		"empty":          {func(string) string { return "" }, store.ErrCorrupt, "corrupt"},
		"other text":     {func(string) string { return `{"not":"a record"}` }, store.ErrCorrupt, "corrupt"},
		"newer version":  {func(r string) string { return "\x7f" + r[1:] }, store.ErrNewerFormat, "version 127"},
	} {
		t.Run(name, func(t *testing.T) {
			s := saveSession(t)
			for pos, record := range s.records(t) {
				require.NoError(t, s.rdb.LSet(t.Context(), s.key(t, "log"), int64(pos), tc.damage(record)).Err())
				damaged := s.records(t)

				requireUnreadable(t, start(t, s.store, count), tc.want, tc.cause)
				require.Equal(t, damaged, s.records(t))

				require.NoError(t, s.rdb.LSet(t.Context(), s.key(t, "log"), int64(pos), record).Err())
			}
			send(t, start(t, s.store, count), "four")
			requireTurns(t, s.store, "one", "two", "three", "four")
		})
	}
}

func TestNewerRedisLayoutIsAnErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	s, ctx := saveSession(t), t.Context()
	meta := s.key(t, "meta")
	require.NoError(t, s.rdb.HIncrBy(ctx, meta, "format", 1).Err())

	requireUnreadable(t, s.warm, store.ErrNewerFormat, "newer")
	requireUnreadable(t, start(t, s.store, count), store.ErrNewerFormat, "newer")

	require.NoError(t, s.rdb.HIncrBy(ctx, meta, "format", -1).Err())
	requireTurns(t, s.store, "one", "two", "three")
}

func TestStoredStateOfAnotherTypeIsAnErrorAndIsKept(t *testing.T) {
	t.Parallel()
	type named struct{ Level string }
	type numbered struct{ Level int }
	backends.Run(t, func(t *testing.T, open func() store.Store) {
		writer := startAs[named](t, agentName, open(), setting(named{Level: "high"}))
		send(t, writer, "first")

		misfit := startAs[numbered](t, agentName, open(), setting(numbered{Level: 3}))
		requireUnreadable(t, misfit, sessionrunner.ErrStateType, "Level")

		requireTurns(t, open(), "first")
		head, err := startAs[named](t, agentName, open(), count).Chat(inSession).Snapshot(bounded(t))
		require.NoError(t, err)
		assert.Equal(t, named{Level: "high"}, head.State)
		assert.Equal(t, "turn 2", send(t, writer, "second").Text())
	})
}

// setting is count, but first replaces the custom state.
func setting[S any](state S) sessionrunner.TurnHandler {
	return func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		sess, err := sessionrunner.FromContext[S](ctx)
		if err != nil {
			return nil, err
		}
		sess.UpdateCustom(func(S) S { return state })
		return count(ctx, in, turn)
	}
}
