package redisstore

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/store"
)

var _ store.Rewriter = (*Store)(nil)

var (
	marksScript = newScript("names", "prelude", "marks")
	stageScript = newScript("names", "prelude", "stage")
	swapScript  = newScript("names", "prelude", "queue", "announce", "index", "retain", "barrier", "status", "swap")
)

// stagingNames end the names of the keys that a session has only during a rewrite.
var stagingNames = [...]string{
	"newlog",   // list: the records
	"newmarks", // list: the changes to the marks; see lua/swap.lua
}

// A piece of a rewrite ends at either limit, and has one item at least.
const (
	pieceItems = 1000
	pieceBytes = 512 << 10
)

// stagingKeys returns a session's keys, and then those of stagingNames.
func stagingKeys(prefix string, key store.Key) []string {
	keys := sessionKeys(prefix, key)
	stem := strings.TrimSuffix(keys[0], keyNames[0])
	for _, name := range stagingNames {
		keys = append(keys, stem+name)
	}
	return keys
}

// Marks implements [store.Rewriter].
func (s *Store) Marks(ctx context.Context, key store.Key) (map[string]string, error) {
	marks := map[string]string{}
	for cursor, order := "0", ""; ; {
		reply, err := s.run(ctx, marksScript, key, cursor, order)
		if err != nil {
			return nil, err
		}
		items, _ := reply.([]any)
		r := replyReader{items: items}
		cursor = next[string](&r)
		if latest := next[string](&r); latest != order {
			order = latest
			clear(marks) // The scan has started again.
		}
		for pair := range slices.Chunk(nextList(&r, next[string]), 2) {
			marks[strings.TrimPrefix(pair[0], markField(""))] = pair[len(pair)-1]
		}
		if r.malformed {
			return nil, status.Errorf(store.ErrCorrupt, "Redis listed the session's marks in an unexpected form")
		}
		if cursor == "0" {
			return marks, nil
		}
	}
}

// Rewrite implements [store.Rewriter]. It sends the new log in pieces, beside the
// old one, so Redis needs room for both. One script then swaps them.
func (s *Store) Rewrite(ctx context.Context, key store.Key, rewrite store.Rewrite) error {
	if len(rewrite.Records) == 0 {
		return status.Errorf(status.ErrInvalidArgument, "a rewrite needs records")
	}
	var sets, removals, edits []string
	for name, value := range rewrite.Set {
		if value == "" {
			removals = append(removals, markField(name))
		} else {
			sets = append(sets, markField(name), value)
		}
	}
	for name, edit := range rewrite.Edit {
		edits = append(edits, markField(name), edit.From, edit.To)
	}

	keys, id := stagingKeys(s.prefix, key), rand.Text()
	for list, items := range [][]string{rewrite.Records, slices.Concat(sets, removals, edits)} {
		for at := 0; at < len(items); {
			args := []any{rewrite.Token, id, list + 1, at}
			for _, item := range firstPiece(items[at:]) {
				args, at = append(args, item), at+1
			}
			if _, err := s.eval(ctx, stageScript, keys, args...); err != nil {
				return err
			}
		}
	}

	name := appendFields(nil, key.Agent, key.Owner, key.Tag, rewrite.SessionID)
	args := []any{
		rewrite.Token, id, rewrite.SessionID, rewrite.Head, name, indexDigests(key),
		len(rewrite.Records), len(sets), len(removals), len(edits),
		rewrite.Title.From, rewrite.Title.To, rewrite.Metadata.From, rewrite.Metadata.To,
	}
	if s.quorum != nil {
		return vouched(s.replicateAt(ctx, swapScript, keys, args...))
	}
	_, err := s.eval(ctx, swapScript, keys, args...)
	return err
}

func firstPiece(items []string) []string {
	n, bytes := 1, len(items[0])
	for ; n < min(len(items), pieceItems) && bytes+len(items[n]) <= pieceBytes; n++ {
		bytes += len(items[n])
	}
	return items[:n]
}
