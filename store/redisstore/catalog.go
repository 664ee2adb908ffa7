package redisstore

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"github.com/redis/go-redis/v9"

	"github.com/turnloop-go/turnloop/store"
)

const (
	// maxPage bounds one call's work, as roundsPerPage does where few sessions match.
	maxPage       = 1000
	roundsPerPage = 8

	timeDigits = 16
	afterAll   = "~" // sorts after every place
)

// A place is TIME SESSION, the end of a member of an index (see lua/index.lua).
var placeForm = regexp.MustCompile(`^\d{16}[0-9a-f]{32}$`)

// listed is a session as an index has it.
type listed struct {
	shard int
	place string
}

// Delete implements [store.Catalog].
func (s *Store) Delete(ctx context.Context, key store.Key) (existed bool, err error) {
	run := s.run
	if s.quorum != nil {
		run = s.replicate
	}
	reply, err := run(ctx, deleteScript, key)
	return reply == int64(1), err
}

// Sessions implements [store.Catalog]. A page has at most 1,000 sessions, and a
// damaged one may lack its length. It merges the indexes of up to 1,024 shards,
// or of 64 for one owner, in a few pipelined round trips.
func (s *Store) Sessions(ctx context.Context, query store.SessionQuery) (page []store.Session, next string, err error) {
	switch {
	case query.Limit < 1:
		return nil, "", status.Errorf(status.ErrInvalidArgument, "a page's limit must be at least 1, not %d", query.Limit)
	case query.After != "" && !placeForm.MatchString(query.After):
		return nil, "", status.PublicErrorf(status.ErrInvalidArgument, "%.80q does not continue a list of this store's sessions", query.After)
	}
	limit, next := min(query.Limit, maxPage), cmp.Or(query.After, afterAll)
	for round := 0; round < roundsPerPage && len(page) < limit && next != ""; round++ {
		var candidates []listed
		if candidates, next, err = s.newest(ctx, query, next, limit, round); err != nil {
			return nil, "", err
		}
		found, err := s.describe(ctx, candidates)
		if err != nil {
			return nil, "", err
		}
		for i, session := range found {
			if session == nil || !query.Selects(session.Key) {
				continue
			}
			if page = append(page, *session); len(page) == limit && i+1 < len(found) {
				return page, candidates[i].place, nil
			}
		}
	}
	return page, next, nil
}

// newest returns up to limit of the latest places before one, and where to go on from.
func (s *Store) newest(ctx context.Context, query store.SessionQuery, before string, limit, round int) (places []listed, next string, err error) {
	section, shards := "*", shardsOf("")
	if query.Owner != nil {
		section, shards = "o"+scopeDigest(*query.Owner), shardsOf(*query.Owner)
	} else if query.Agent != "" {
		section = "a" + scopeDigest(query.Agent)
	}
	// Twice a shard's share of a page, and more in later rounds, when a few shards may have most.
	each := min(limit, (2*limit/len(shards)+2)<<round)
	span := &redis.ZRangeBy{Min: "[" + section, Max: "(" + section + before, Count: int64(each) + 1}
	replies := make([]*redis.StringSliceCmd, len(shards))
	err = s.pipeline(ctx, func(pipe redis.Pipeliner) {
		for i, shard := range shards {
			replies[i] = pipe.ZRevRangeByLex(ctx, indexKey(s.prefix, shard), span)
		}
	})
	if err != nil {
		return nil, "", err
	}

	// What follows the last member of a shard that was cut short may be out of order.
	for i, reply := range replies {
		for n, member := range reply.Val() {
			place := strings.TrimPrefix(member, section)
			if len(place) != timeDigits+2*digestSize {
				return nil, "", status.Errorf(store.ErrCorrupt, "the Redis key %q has a member of an unknown form", indexKey(s.prefix, shards[i]))
			}
			if places = append(places, listed{shards[i], place}); n == each {
				next = max(next, place)
			}
		}
	}
	places = slices.DeleteFunc(places, func(l listed) bool { return l.place < next })
	slices.SortFunc(places, func(a, b listed) int { return cmp.Compare(b.place, a.place) })
	if len(places) > limit {
		return places[:limit], places[limit-1].place, nil
	}
	return places, next, nil
}

// describe returns nil for each session that has changed or gone since it was listed.
func (s *Store) describe(ctx context.Context, places []listed) ([]*store.Session, error) {
	if len(places) == 0 {
		return nil, nil
	}
	replies := make([]*redis.Cmd, len(places))
	send := func(eval evaluator) error {
		return s.pipeline(ctx, func(pipe redis.Pipeliner) {
			for i, l := range places {
				keys := keysAt(s.prefix, l.shard, l.place[timeDigits:])
				replies[i] = eval(ctx, pipe, []string{keys[metaKey], keys[marksKey]}, l.place[:timeDigits])
			}
		})
	}
	if err := withScript(describeScript, send); err != nil {
		return nil, err
	}

	sessions := make([]*store.Session, len(places))
	for i, reply := range replies {
		items, _ := reply.Val().([]any)
		r := replyReader{items: items}
		name, id, length, busy := splitFields(next[string](&r)), next[string](&r), next[int64](&r), next[int64](&r)
		if r.malformed || len(name) != 4 {
			continue
		}
		updated, _ := strconv.ParseInt(places[i].place[:timeDigits], 10, 64) // describe.lua has compared it with the session's.
		sessions[i] = &store.Session{
			Key: store.Key{Agent: name[0], Owner: name[1], Tag: name[2]}, SessionID: cmp.Or(id, name[3]),
			Len: int(length), UpdatedAt: time.UnixMicro(updated), Busy: busy == 1,
		}
	}
	return sessions, nil
}

// pipeline sends commands to their masters.
func (s *Store) pipeline(ctx context.Context, queue func(redis.Pipeliner)) error {
	return s.persist(ctx, func() error {
		pipe := s.client.Pipeline()
		pipe.Time(ctx) // A cluster client may send a pipeline that only reads to lagging replicas.
		queue(pipe)
		_, err := pipe.Exec(ctx)
		return err
	})
}
