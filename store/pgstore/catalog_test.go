package pgstore

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

func TestRareStatusesAreFoundBehindManyIdleSessions(t *testing.T) {
	t.Parallel()
	// On the shared server, the long INSERT would keep dead rows in the pages that other tests count.
	st := open(t, testrig.StartPostgres(t).Pool(t))
	exec(t, st, "ALTER TABLE turnloop.sessions SET (autovacuum_enabled = off)")
	// The rare ones were all changed at one instant, so only their IDs order them.
	exec(t, st, `
		INSERT INTO turnloop.sessions (key, id, log, agent_key, owner_key, agent, owner, tag, len, updated_at, status, deadline)
		SELECT gen_random_uuid(), id, id, turnloop.digest('a'), turnloop.digest(''), 'a', '', tag, 1, now() - age, status, now() + lease
		FROM (
			VALUES (-1, 'waiting', 'waiting', interval '0', interval '1 day'),
				(-2, 'failed', 'failed', '0', '1 day'),
				(-3, 'running', 'idle', '1 hour', '1 day'),
				(-4, 'resumed', 'waiting', '1 hour', '1 day'),
				(-5, 'unknown', '', '0', '1 day')
			UNION ALL SELECT n, 'idle', 'idle', '0', n * interval '1 second' FROM generate_series(1, 40000) AS n
		) AS s (id, tag, status, lease, age)`)

	list := func(query store.SessionQuery, want store.Status) (tags []string, next string) {
		page, next, err := st.Summaries(t.Context(), query, want)
		require.NoError(t, err)
		for _, summary := range page {
			tags = append(tags, summary.Key.Tag)
		}
		return tags, next
	}
	for want, expected := range map[store.Status][]string{
		store.Waiting: {"waiting", "unknown"},
		store.Failed:  {"failed", "unknown"},
		store.Running: {"running", "resumed"},
	} {
		for _, query := range []store.SessionQuery{{Limit: 2}, {Limit: math.MaxInt}, {Agent: "a", Limit: 100}, {Owner: new(string), Limit: 100}} {
			tags, next := list(query, want)
			assert.Equal(t, expected, tags)
			assert.Empty(t, next)
		}
		first, next := list(store.SessionQuery{Limit: 1}, want)
		assert.Equal(t, expected[:1], first)
		second, next := list(store.SessionQuery{Limit: 1, After: next}, want)
		assert.Equal(t, expected[1:], second)
		assert.Empty(t, next)
	}

	exec(t, st, "ANALYZE turnloop.sessions")
	for _, want := range []store.Status{store.Waiting, store.Failed} {
		for _, agent := range []string{"", "a"} {
			search, err := listing(store.SessionQuery{Agent: agent, Limit: 100}, want)
			require.NoError(t, err)
			assert.Less(t, pages(t, st, search), 20, "a search for %s sessions should read no idle ones", want)
		}
	}
}
