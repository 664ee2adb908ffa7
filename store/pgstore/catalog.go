package pgstore

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"github.com/jackc/pgx/v5"

	"github.com/turnloop-go/turnloop/store"
)

// summaryColumns are those that [scanListed] reads.
const summaryColumns = `agent, owner, tag, session_id, len, updated_at, deadline > now(), status, default_title, title, metadata, id`

// Sessions implements [store.Catalog].
func (s *Store) Sessions(ctx context.Context, query store.SessionQuery) ([]store.Session, string, error) {
	summaries, next, err := s.Summaries(ctx, query, "")
	var page []store.Session
	for _, summary := range summaries {
		page = append(page, summary.Session)
	}
	return page, next, err
}

// Summaries implements [store.Directory].
func (s *Store) Summaries(ctx context.Context, query store.SessionQuery, want store.Status) (page []store.Summary, next string, _ error) {
	st, err := listing(query, want)
	if err != nil {
		return nil, "", err
	}
	rows, err := collect(ctx, s.db, st, scanListed)
	if err != nil {
		return nil, "", err
	}
	if len(rows) > query.Limit {
		rows, next = rows[:query.Limit], rows[query.Limit-1].cursor()
	}
	for _, row := range rows {
		page = append(page, row.Summary)
	}
	return page, next, nil
}

// listed is a row of a listing.
type listed struct {
	store.Summary
	id int64
}

const cursorFormat = "%d.%d"

func (l listed) cursor() string { return fmt.Sprintf(cursorFormat, l.UpdatedAt.UnixMicro(), l.id) }

func scanListed(row pgx.CollectableRow) (l listed, _ error) {
	var updated *time.Time
	err := row.Scan(into(&l.Key.Agent), into(&l.Key.Owner), &l.Key.Tag, into(&l.SessionID), &l.Len, &updated, &l.Busy,
		&l.Status, into(&l.DefaultTitle), into(&l.Title), into(&l.Metadata), &l.id)
	if updated != nil {
		l.UpdatedAt = *updated
	}
	return l, err
}

// listing selects the sessions of a page, and one more if there is one. It names only
// the conditions that apply, so that the server picks the index for them.
func listing(query store.SessionQuery, want store.Status) (statement, error) {
	if query.Limit < 1 {
		return statement{}, status.Errorf(status.ErrInvalidArgument, "a page's limit must be at least 1, not %d", query.Limit)
	}
	args := []any{min(query.Limit, math.MaxInt-1) + 1}
	bind := func(arg any) string {
		args = append(args, arg)
		return placeholder(len(args))
	}
	where := "updated_at IS NOT NULL AND turnloop.is_live(turnloop.expiry(s), now())"
	switch want { // As in store.Summary.Matches.
	case "":
	case store.Running:
		// The server may read every row for this. An index on the lease would make each turn dearer.
		where += " AND deadline > now()"
	default:
		where += " AND deadline <= now() AND status IN ('', " + bind(string(want)) + ")"
	}
	if query.Agent != "" {
		where += " AND agent_key = " + bind(digest([]byte(query.Agent)))
	}
	if query.Owner != nil {
		where += " AND owner_key = " + bind(digest([]byte(*query.Owner)))
	}
	if query.After != "" {
		var micros, id int64
		_, err := fmt.Sscanf(query.After, cursorFormat, &micros, &id)
		if err != nil || micros < 0 || micros >= 1<<53 || fmt.Sprintf(cursorFormat, micros, id) != query.After {
			return statement{}, status.Errorf(status.ErrInvalidArgument, "%.80q is not a cursor that this store gave", query.After)
		}
		where += " AND (updated_at, id) < (" + bind(time.UnixMicro(micros)) + ", " + bind(id) + ")"
	}
	return sql(`SELECT `+summaryColumns+` FROM turnloop.sessions AS s WHERE `+where+` ORDER BY updated_at DESC, id DESC LIMIT $1`, args...), nil
}

// Summary implements [store.Directory].
func (s *Store) Summary(ctx context.Context, key store.Key) (store.Summary, error) {
	rows, err := collect(ctx, s.db, sql(`
		SELECT `+summaryColumns+` FROM turnloop.sessions AS s
		WHERE key = $1 AND (len > 0 OR deadline > now()) AND turnloop.is_live(turnloop.expiry(s), now())`, keyOf(key)), scanListed)
	if err != nil || len(rows) == 0 {
		return store.Summary{}, err
	}
	return rows[0].Summary, nil
}

// Amend implements [store.Directory].
func (s *Store) Amend(ctx context.Context, key store.Key, a store.Amendment) (found bool, err error) {
	err = s.db.run(ctx, ordinary,
		call("amend", keyOf(key), nullable(a.DefaultTitle), nullable(a.Title), nullable(a.Metadata), string(a.Status), a.At), &found)
	return found, err
}

// Delete implements [store.Catalog].
func (s *Store) Delete(ctx context.Context, key store.Key) (existed bool, err error) {
	err = s.db.run(ctx, ordinary, call("delete_session", keyOf(key), key.Tag), &existed)
	return existed, err
}
