package redisstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

// aroundCommands is a client's hook that has a say in each command, pipelined or not.
type aroundCommands func(cmd redis.Cmder, send func() error) error

func (aroundCommands) DialHook(next redis.DialHook) redis.DialHook { return next }

func (around aroundCommands) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return around(cmd, func() error { return next(ctx, cmd) })
	}
}

func (around aroundCommands) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return around(cmds[0], func() error { return next(ctx, cmds) })
	}
}

func runs(cmd redis.Cmder, script *luaScript) bool {
	return len(cmd.Args()) > 1 && (cmd.Args()[1] == script.digest || cmd.Args()[1] == script.source)
}

// longRewrite has a mark for each record, as an import does.
func longRewrite(token string, records int) store.Rewrite {
	rewrite := store.Rewrite{Token: token, SessionID: "id", Head: "new", Set: map[string]string{}}
	for i := range records {
		rewrite.Records = append(rewrite.Records, fmt.Sprintf("%01000d", i))
		rewrite.Set[fmt.Sprintf("s/%013d", i)] = fmt.Sprint(i)
	}
	return rewrite
}

func (s *session) stagedKeys() []string {
	return slices.DeleteFunc(s.storedKeys(), func(key string) bool {
		return !slices.Contains(stagingNames[:], key[strings.LastIndex(key, ":")+1:])
	})
}

func TestRewriteGoesInSmallCommandsThatMayBeRepeated(t *testing.T) {
	t.Parallel()
	client := testrig.StartRedis(t).Client(t)
	var mu sync.Mutex
	var mostArgs int
	client.AddHook(aroundCommands(func(cmd redis.Cmder, send func() error) error {
		mu.Lock()
		mostArgs = max(mostArgs, len(cmd.Args()))
		mu.Unlock()
		if runs(cmd, stageScript) || runs(cmd, swapScript) {
			_ = send() // As if its reply had been lost.
		}
		return send()
	}))
	s := newSession(t, client)
	s.turn()
	rewrite := longRewrite(s.hold().Token, 5000)
	require.NoError(t, s.st.Rewrite(t.Context(), s.key, rewrite))

	records, err := s.st.Scan(t.Context(), s.key, 0, s.read(store.Query{}).Len)
	require.NoError(t, err)
	assert.Equal(t, rewrite.Records, records)
	assert.Empty(t, s.stagedKeys())
	mu.Lock()
	defer mu.Unlock()
	assert.Less(t, mostArgs, 3999)
}

func TestAnUnfinishedRewriteChangesNothingAndIsFreed(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t)
	s := newSession(t, server.Client(t))
	s.turn()
	rewrite, before := longRewrite(s.hold().Token, 1500), s.read(store.Query{Newest: 9}).Records
	tryWith := func(beforeSwap func() error) error {
		client := server.Client(t)
		client.AddHook(aroundCommands(func(cmd redis.Cmder, send func() error) error {
			if runs(cmd, swapScript) {
				if err := beforeSwap(); err != nil {
					cmd.SetErr(err)
					return err
				}
			}
			return send()
		}))
		return New(client).Rewrite(t.Context(), s.key, rewrite)
	}

	evict := func() error { return s.st.client.Del(t.Context(), stagingKeys(s.st.prefix, s.key)[9]).Err() }
	require.ErrorIs(t, tryWith(evict), store.ErrConflict)
	require.ErrorIs(t, tryWith(func() error { return errors.New("the writer died") }), store.ErrUnavailable)
	assert.Equal(t, before, s.read(store.Query{Newest: 9}).Records)
	require.Len(t, s.stagedKeys(), 2)
	for _, key := range s.stagedKeys() {
		assert.InDelta(t, time.Hour+time.Minute, s.st.client.PTTL(t.Context(), key).Val(), float64(patience))
	}

	_, err := s.st.Delete(t.Context(), s.key)
	require.NoError(t, err)
	assert.Empty(t, s.storedKeys())
}

func TestALongRewriteUnderAnACLWithoutRename(t *testing.T) {
	t.Parallel()
	client := testrig.StartRedis(t).Client(t)
	s := newSession(t, client)
	s.turn()
	require.NoError(t, client.Do(t.Context(), "acl", "setuser", "default", "-rename").Err())
	rewrite := longRewrite(s.hold().Token, 2001)
	require.NoError(t, s.st.Rewrite(t.Context(), s.key, rewrite))
	records, err := s.st.Scan(t.Context(), s.key, 0, 2001)
	require.NoError(t, err)
	assert.Equal(t, rewrite.Records, records)
	assert.Equal(t, 2001, s.read(store.Query{}).Len)
	assert.Empty(t, s.stagedKeys())
}

// A slot's move, a failover and a restart each put the marks in another process, which orders them differently.
func TestMarksAreWholeWhenAnotherServerTakesOver(t *testing.T) {
	t.Parallel()
	first, second := testrig.StartRedis(t).Client(t), testrig.StartRedis(t).Client(t)
	var s *session
	var rewrite store.Rewrite
	for _, client := range []redis.UniversalClient{second, first} {
		s = newSession(t, client)
		rewrite = longRewrite(s.hold().Token, 2000)
		require.NoError(t, s.st.Rewrite(t.Context(), s.key, rewrite))
		require.NoError(t, client.ScriptLoad(t.Context(), marksScript.source).Err())
	}
	var pages atomic.Int32
	first.AddHook(aroundCommands(func(cmd redis.Cmder, send func() error) error {
		if runs(cmd, marksScript) && pages.Add(1) > 4 {
			return second.Process(t.Context(), cmd)
		}
		return send()
	}))

	marks, err := s.st.Marks(t.Context(), s.key)
	require.NoError(t, err)
	assert.Greater(t, pages.Load(), int32(4))
	assert.True(t, maps.Equal(rewrite.Set, marks), "got %d of %d marks", len(marks), len(rewrite.Set))
}

// BenchmarkRewrite also reports how long the swap takes, which is the longest that Redis is blocked.
func BenchmarkRewrite(b *testing.B) {
	for _, marks := range []int{0, 10_000} {
		b.Run(fmt.Sprint("records=10000/marks=", marks), func(b *testing.B) {
			client := testrig.StartRedis(b).Client(b)
			shortest := time.Hour
			client.AddHook(aroundCommands(func(cmd redis.Cmder, send func() error) error {
				start, err := time.Now(), send()
				if err == nil && runs(cmd, swapScript) {
					shortest = min(shortest, time.Since(start))
				}
				return err
			}))
			s := newSession(b, client)
			rewrite := longRewrite(s.hold().Token, 10_000)
			if marks == 0 {
				rewrite.Set = nil
			}
			for b.Loop() {
				require.NoError(b, s.st.Rewrite(b.Context(), s.key, rewrite))
			}
			b.ReportMetric(shortest.Seconds()*1000, "ms/swap")
		})
	}
}
