package redisstore

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

var reindexScript = newScript("names", "salvage", "index", "status", "reindex").in(background)

const (
	scanBatch  = 1000
	reindexers = 64 // How many sessions of one server are put back at once.
)

var (
	escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`)
	metaName   = regexp.MustCompile(`^\{(\d{1,4})\}:([0-9a-f]{32}):meta$`)
)

// Reindex puts back in the list every session that the index has lost, as to an
// eviction, and returns how many that was. It is safe while turns run. It reads
// every key's name with SCAN, which the ACL must allow. A failover, a restart or
// a slot's move meanwhile can hide sessions from SCAN, so run it again after one.
func (s *Store) Reindex(ctx context.Context) (restored int, err error) {
	var count atomic.Int64
	scan := func(ctx context.Context, server *redis.Client) error { return s.reindexOn(ctx, server, &count) }
	switch client := s.client.(type) {
	case *redis.ClusterClient:
		err = client.ForEachMaster(ctx, scan)
	case *redis.Ring:
		err = client.ForEachShard(ctx, scan)
	default:
		err = s.reindexOn(ctx, client, &count)
	}
	return int(count.Load()), err
}

func (s *Store) reindexOn(ctx context.Context, server redis.Cmdable, restored *atomic.Int64) error {
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		var names []string
		from := cursor
		err := s.persist(ctx, func() (err error) {
			names, cursor, err = server.Scan(ctx, from, escapeGlob.Replace(s.prefix)+"{*}:*:meta", scanBatch).Result()
			return err
		})
		if err != nil {
			return err
		}
		var group errgroup.Group
		group.SetLimit(reindexers)
		for _, name := range names {
			parts := metaName.FindStringSubmatch(strings.TrimPrefix(name, s.prefix))
			if parts == nil {
				continue
			}
			group.Go(func() error {
				shard, _ := strconv.Atoi(parts[1]) // It has only digits.
				reply, err := s.eval(ctx, reindexScript, keysAt(s.prefix, shard, parts[2]))
				if reply == int64(1) {
					restored.Add(1)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}
