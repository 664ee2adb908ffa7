package pgstore

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

// pages runs a statement, and returns how many pages of tables and indexes it touched.
func pages(t *testing.T, st *Store, measured statement) int {
	t.Helper()
	var plans []struct {
		Plan struct {
			Hit  int `json:"Shared Hit Blocks"`
			Read int `json:"Shared Read Blocks"`
		}
	}
	require.NoError(t, st.db.run(t.Context(), urgent, sql("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "+measured.sql, measured.args...), &plans))
	return plans[0].Plan.Hit + plans[0].Plan.Read
}

// The one connection makes its plans while the tables are known to be tiny, which invites it to read them whole.
func TestATurnTouchesAsFewPagesAtAnyDepth(t *testing.T) {
	t.Parallel()
	st, key := open(t, testrig.PostgresPool(t, testrig.SharedPostgres(t).URL+"&pool_max_conns=1")), newKey()
	depth := 0
	grow := func(turns int) store.Change {
		change := store.Change{At: depth}
		for range turns {
			depth++
			change.Records = append(change.Records, rand.Text())
			change.Marks = append(change.Marks, store.Mark{Name: fmt.Sprint("s/", depth), Value: "v"})
		}
		return change
	}
	// The least of a few turns leaves out those that split a page or make a plan.
	turnAt := func(target int) int {
		change := grow(target - depth)
		change.Force = true
		require.NoError(t, st.Commit(t.Context(), key, change))
		least := 1 << 30
		for range 8 {
			bid := newBid()
			bid.Query = store.Query{Newest: 100, Since: depth - 1, Marks: []string{"s/5", "absent"}}
			change := grow(1)
			change.Token, change.Release = bid.Token, true
			least = min(least, pages(t, st, acquireCall(key, bid))+pages(t, st, commitCall(key, change)))
		}
		require.Equal(t, depth, count(t, st, "turnloop.records"))
		return least
	}

	turnAt(1)
	for _, table := range []string{"sessions", "records", "marks"} {
		exec(t, st, "ALTER TABLE turnloop."+table+" SET (autovacuum_enabled = off)")
		exec(t, st, "VACUUM ANALYZE turnloop."+table)
	}
	shallow, deep := turnAt(10), turnAt(10_000)
	t.Logf("%d pages at depth 10, %d at depth 10,000", shallow, deep)
	assert.LessOrEqual(t, deep, shallow+15, "only the indexes should be deeper")
}
