package redisstore

import (
	"context"
	"embed"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/turnloop-go/turnloop/store"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// Redis builds a script's functions anew on every call, so each script has only the shared parts that it uses.
var (
	acquireScript = newScript("queue", "retain", "view", "acquire")
	commitScript  = newScript("queue", "announce", "retain", "commit")
	releaseScript = newScript("queue", "announce", "retain", "release")
	renewScript   = newScript("retain", "renew")
	stopScript    = newScript("queue", "stop")
	readScript    = newScript("view", "read")
)

func newScript(parts ...string) *redis.Script {
	var source strings.Builder
	for _, part := range append([]string{"prelude"}, parts...) {
		text, err := luaFiles.ReadFile("lua/" + part + ".lua")
		if err != nil {
			panic(err)
		}
		source.Write(text)
	}
	return redis.NewScript(source.String())
}

// run runs a script on a session. The client may send it more than once.
func (s *Store) run(ctx context.Context, script *redis.Script, key store.Key, args ...any) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	reply, err := script.Run(ctx, s.client, sessionKeys(s.prefix, key), args...).Result()
	if err != nil {
		return nil, classify(ctx, err)
	}
	return reply, nil
}

// micros rounds a duration up to the scripts' unit, and caps it so that a deadline is exact in Lua.
func micros(d time.Duration) int64 {
	const century = 100 * 365 * 24 * time.Hour
	return (min(max(d, 0), century) + time.Microsecond - 1).Microseconds()
}
