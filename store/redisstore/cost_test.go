package redisstore

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

func TestTurnIsTwoRoundTrips(t *testing.T) {
	t.Parallel()
	proxy := testrig.StartProxy(t, testrig.AnyRedis(t).Addr)
	s := newSession(t, proxy.Client(t))
	s.turn()
	proxy.TakeTraffic()
	s.turn()
	assert.Equal(t, 2, proxy.TakeTraffic().RoundTrips)
}

// BenchmarkTurn sets an uncontended turn beside the least that a lease and an append can cost.
func BenchmarkTurn(b *testing.B) {
	client := testrig.StartRedis(b).Client(b)
	text := strings.Repeat("x", 1000)

	b.Run("store", func(b *testing.B) {
		s := newSession(b, client)
		b.ReportAllocs()
		for at := s.read(store.Query{}).Len; b.Loop(); at++ {
			token := strconv.Itoa(at)
			bid := store.Bid{Token: token, TTL: time.Minute, Query: store.Query{Newest: 16, Since: at}}
			if _, err := s.st.Acquire(b.Context(), s.key, bid); err != nil {
				b.Fatal(err)
			}
			change := store.Change{Token: token, At: at, Records: []string{token + text}, SessionID: "id", Head: token, Release: true}
			if err := s.st.Commit(b.Context(), s.key, change); err != nil {
				b.Fatal(err)
			}
		}
	})

	b.Run("bare scripts", func(b *testing.B) {
		acquire := redis.NewScript(`redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', 60000) return redis.call('LLEN', KEYS[2])`)
		commit := redis.NewScript(`if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('lost') end
			redis.call('RPUSH', KEYS[2], ARGV[2]) return redis.call('DEL', KEYS[1])`)
		keys := []string{"lease", "log"}
		b.ReportAllocs()
		for at := 0; b.Loop(); at++ {
			token := strconv.Itoa(at)
			if err := acquire.Run(b.Context(), client, keys, token).Err(); err != nil {
				b.Fatal(err)
			}
			if err := commit.Run(b.Context(), client, keys, token, token+text).Err(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
