package operating_test

import (
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
	"github.com/turnloop-go/turnloop/store/pgstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// BenchmarkListing reads a page of 100 from a store as it grows to 100,000 sessions.
func BenchmarkListing(b *testing.B) {
	for _, backend := range []struct {
		name string
		open func(*testing.B) store.Store
	}{
		{"memstore", func(*testing.B) store.Store { return memstore.New() }},
		{"boltstore", func(b *testing.B) store.Store { return openFile(b, filepath.Join(b.TempDir(), "db")) }},
		{"redisstore", func(b *testing.B) store.Store { return redisstore.New(testrig.StartRedis(b).Client(b)) }},
		{"pgstore", func(b *testing.B) store.Store {
			st, err := pgstore.New(b.Context(), testrig.StartPostgres(b).Pool(b))
			require.NoError(b, err)
			return st
		}},
	} {
		b.Run(backend.name, func(b *testing.B) {
			st, size, owner := backend.open(b), 0, "0"
			for _, target := range []int{1000, 100_000} {
				grow(b, st, size, target)
				size = target
				for _, query := range []struct {
					name string
					admin.Query
					found int
				}{
					{"all", admin.Query{}, 100},
					{"agent", admin.Query{Agent: "1"}, 100},
					{"owner", admin.Query{Owner: &owner}, 100},
					{"waiting", admin.Query{Status: store.Waiting}, 100},
					{"running", admin.Query{Status: store.Running}, 0}, // With none to find, a search cannot stop early.
				} {
					b.Run(strconv.Itoa(size)+"/"+query.name, func(b *testing.B) {
						for op := operator(st); b.Loop(); {
							page, _, err := op.Sessions(b.Context(), query.Query)
							require.NoError(b, err)
							require.Len(b, page, query.found)
						}
					})
				}
			}
		})
	}
}

// grow adds sessions of three agents, with an owner for each hundred. Only a hundred of the oldest wait.
func grow(b *testing.B, st store.Store, from, to int) {
	const writers = 4
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			for i := from + w; i < to; i += writers {
				id := strconv.Itoa(i)
				key := store.Key{Agent: strconv.Itoa(i % 3), Owner: strconv.Itoa(i / 100), Tag: snapid.Tag(id)}
				change := store.Change{Force: true, Records: []string{id}, SessionID: id, Status: store.Idle, DefaultTitle: id}
				if i < 1000 && i%10 == 0 {
					change.Status = store.Waiting
				}
				assert.NoError(b, st.Commit(b.Context(), key, change))
			}
		})
	}
	all.Wait()
}
