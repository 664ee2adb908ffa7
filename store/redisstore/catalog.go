package redisstore

import (
	"cmp"
	"context"
	"slices"
	"strings"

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

// isPlace reports whether text is TIME SESSION, the end of a member of an index (see lua/index.lua).
func isPlace(text string) bool {
	return len(text) == timeDigits+2*digestSize &&
		strings.TrimLeft(text[:timeDigits], "0123456789") == "" && strings.TrimLeft(text[timeDigits:], "0123456789abcdef") == ""
}

// listed is a session as an index has it.
type listed struct {
	shard int
	place string
}

// Delete implements [store.Catalog].
func (s *Store) Delete(ctx context.Context, key store.Key) (existed bool, err error) {
	// A deletion leaves nothing by which a copy, sent after a lost reply, could know of its success.
	found, err := s.run(ctx, existsScript, key)
	if err != nil {
		return false, err
	}
	run := s.eval
	if s.quorum != nil {
		run = s.replicateAt
	}
	reply, err := run(ctx, deleteScript, stagingKeys(s.prefix, key))
	return reply == int64(1) || err == nil && found == int64(1), err
}

// Sessions implements [store.Catalog]. A page has at most 1,000 sessions, and a
// damaged one may lack its length. It merges the indexes of up to 1,024 shards,
// or of 64 for one owner, in a few pipelined round trips.
func (s *Store) Sessions(ctx context.Context, query store.SessionQuery) (page []store.Session, next string, err error) {
	summaries, next, err := s.Summaries(ctx, query, "")
	for _, each := range summaries {
		page = append(page, each.Session)
	}
	return page, next, err
}

// Summaries implements [store.Directory], as [Store.Sessions] does. A list of the
// running sessions may lack those whose lease an earlier release holds.
func (s *Store) Summaries(ctx context.Context, query store.SessionQuery, wanted store.Status) (page []store.Summary, next string, err error) {
	switch {
	case query.Limit < 1:
		return nil, "", status.Errorf(status.ErrInvalidArgument, "a page's limit must be at least 1, not %d", query.Limit)
	case query.After != "" && !isPlace(query.After):
		return nil, "", status.PublicErrorf(status.ErrInvalidArgument, "%.80q does not continue a list of this store's sessions", query.After)
	}
	limit, next := min(query.Limit, maxPage), cmp.Or(query.After, afterAll)
	for round := 0; round < roundsPerPage && len(page) < limit && next != ""; round++ {
		var candidates []listed
		first := next == afterAll
		if candidates, next, err = s.newest(ctx, query, wanted, next, limit, round); err != nil {
			return nil, "", err
		}
		found, err := s.describe(ctx, candidates, first)
		if err != nil {
			return nil, "", err
		}
		for i, session := range found {
			if session == nil || !query.Selects(session.Key) || !session.Matches(wanted) {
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
func (s *Store) newest(ctx context.Context, query store.SessionQuery, wanted store.Status, before string, limit, round int) (places []listed, next string, err error) {
	section, shards := "*", shardsOf("")
	if query.Owner != nil {
		section, shards = "o"+scopeDigest(*query.Owner), shardsOf(*query.Owner)
	} else if query.Agent != "" {
		section = "a" + scopeDigest(query.Agent)
	}
	// Twice a shard's share of a page, and more in later rounds, when a few shards may have most.
	each := min(limit, (2*limit/len(shards)+2)<<round)
	q := search{shards: shards, section: section, before: before, count: each + 1}
	var hauls []haul
	if wanted == "" {
		hauls, err = q.all(ctx, s)
	} else {
		hauls, err = q.having(ctx, s, wanted)
	}
	if err != nil {
		return nil, "", err
	}

	// What follows the place at which a shard was cut short may be out of order.
	for i, h := range hauls {
		if slices.ContainsFunc(slices.Concat(h.places, h.cuts), func(place string) bool { return !isPlace(place) }) {
			return nil, "", status.Errorf(store.ErrCorrupt, "the Redis key %q has a member of an unknown form", indexKey(s.prefix, shards[i]))
		}
		for _, place := range h.places {
			places = append(places, listed{shards[i], place})
		}
		next = slices.Max(append(h.cuts, next))
	}
	places = slices.DeleteFunc(places, func(l listed) bool { return l.place < next })
	slices.SortFunc(places, func(a, b listed) int { return cmp.Compare(b.place, a.place) })
	if len(places) > limit {
		return places[:limit], places[limit-1].place, nil
	}
	return places, next, nil
}

// describe returns nil for each session that is gone, or has moved, since the list may
// have given it before. At the first places of a list it cannot have, so a busy session stays.
func (s *Store) describe(ctx context.Context, places []listed, first bool) ([]*store.Summary, error) {
	if len(places) == 0 {
		return nil, nil
	}
	replies := make([]*redis.Cmd, len(places))
	send := func(eval evaluator) error {
		return s.pipeline(ctx, func(pipe redis.Pipeliner) {
			for i, l := range places {
				keys, at := keysAt(s.prefix, l.shard, l.place[timeDigits:]), l.place[:timeDigits]
				if first {
					at = ""
				}
				replies[i] = eval(ctx, pipe, keys, at)
			}
		})
	}
	if err := withScript(describeScript, send); err != nil {
		return nil, err
	}

	// A session that expired and started again may have its old place too.
	sessions, seen := make([]*store.Summary, len(places)), map[string]bool{}
	for i, reply := range replies {
		summary, named := decodeSummary(reply.Val())
		at, digest := places[i].place[:timeDigits], places[i].place[timeDigits:]
		if named && !seen[digest] {
			summary.UpdatedAt = timeAt(at)
			seen[digest], sessions[i] = true, &summary
		}
	}
	return sessions, nil
}

// pipeline sends commands to their masters. Few run at once, to leave the pool to the lanes.
func (s *Store) pipeline(ctx context.Context, queue func(redis.Pipeliner)) error {
	select {
	case s.surveys <- struct{}{}:
		defer func() { <-s.surveys }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.persist(ctx, func() error {
		pipe := s.client.Pipeline()
		pipe.Time(ctx) // A cluster client may send a pipeline that only reads to lagging replicas.
		queue(pipe)
		return s.exec(ctx, pipe)
	})
}
