package storetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
)

var logChecks = []check{
	{"is empty for an unknown session", func(t *testing.T, s session) {
		s.requireEmpty()
		assert.Empty(t, s.scan(0, 0))
		_, err := s.store.Scan(t.Context(), s.key, 0, 1)
		require.ErrorIs(t, err, store.ErrDataMissing)
		s.requireEmpty()
	}},
	{"gives the newest records since a position", func(t *testing.T, s session) {
		s.write(0, numbered(0, 5)...)
		for _, c := range []struct{ newest, since, from int }{
			{0, 0, 5}, {1, 0, 4}, {3, 0, 2}, {5, 0, 0}, {99, 0, 0}, {99, 3, 3}, {1, 3, 4}, {99, 5, 5}, {99, 9, 5},
		} {
			bid := store.Bid{Token: newToken(), TTL: long, Query: store.Query{Newest: c.newest, Since: c.since}}
			for _, view := range []store.View{s.read(bid.Query), s.bid(bid)} {
				assert.Equal(t, 5, view.Len)
				assert.True(t, slices.Equal(numbered(c.from, 5), view.Records), "%+v gave %q", c, view.Records)
			}
			s.release(bid.Token)
		}
	}},
	{"gives a waiting bid all but the records", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		change := fullChange(token, 0, "a")
		change.Release = false
		s.commit(change)
		for _, queue := range []int{0, 1} {
			query := store.Query{Newest: 5, Marks: []string{"mark"}, Epoch: epoch}
			view := s.bid(store.Bid{Token: newToken(), TTL: long, Queue: queue, Query: query})
			assert.Empty(t, view.Records)
			assert.Equal(t, []any{"id a", "head a", 1}, []any{view.SessionID, view.Head, view.Len})
			assert.Equal(t, []string{"mark a"}, view.Marks)
			assert.Equal(t, []store.Event{change.Event}, view.Events)
		}
	}},
	{"scans a range or says that it is missing", func(t *testing.T, s session) {
		s.write(0, numbered(0, 5)...)
		assert.Equal(t, numbered(0, 5), s.scan(0, 5))
		assert.Equal(t, numbered(1, 3), s.scan(1, 3))
		assert.Equal(t, numbered(4, 5), s.scan(4, 5))
		for _, at := range []int{0, 2, 5} {
			assert.Empty(t, s.scan(at, at))
		}
		for _, r := range [][2]int{{0, 6}, {5, 6}, {8, 9}, {-1, 2}} {
			_, err := s.store.Scan(t.Context(), s.key, r[0], r[1])
			require.ErrorIs(t, err, store.ErrDataMissing, "range %v", r)
		}
	}},
	{"shares no slice with its callers", func(t *testing.T, s session) {
		records := numbered(0, 3)
		s.write(0, records...)
		clear(records)
		clear(s.scan(0, 3))
		clear(s.read(store.Query{Newest: 3}).Records)
		assert.Equal(t, numbered(0, 3), s.log())
	}},
	{"holds any bytes", func(t *testing.T, s session) {
		records := []string{everyByte(), "", "\x00", "\r\n", "007", "9007199254740993", "[]", "日本語"}
		token, _ := s.hold(long)
		s.commit(store.Change{Token: token, Records: records, SessionID: "会話 {1}:\x00", Head: everyByte()})
		view := s.read(store.Query{Newest: len(records)})
		assert.Equal(t, records, view.Records)
		assert.Equal(t, records, s.log())
		assert.Equal(t, "会話 {1}:\x00", view.SessionID)
		assert.Equal(t, everyByte(), view.Head)
	}},
	{"holds large records", func(t *testing.T, s session) {
		large := strings.Repeat(everyByte(), 4<<20/256)
		records := []string{"small", large + "1", large + "2"}
		s.write(0, records...)
		assert.True(t, slices.Equal(records, s.log()), "the records differ")
		newest := s.read(store.Query{Newest: 3}).Records
		assert.True(t, slices.Equal(records[3-len(newest):], newest), "the newest records differ")
	}},
	{"holds 10,000 records", func(t *testing.T, s session) {
		const n = 10_000
		records := numbered(0, n)
		s.write(0, records[:9000]...)
		for at := 9000; at < n; at += 250 {
			s.write(at, records[at:at+250]...)
		}
		assert.True(t, slices.Equal(records, s.log()), "the records differ")
		assert.Equal(t, records[250:260], s.scan(250, 260))
		newest := s.read(store.Query{Newest: n}).Records
		require.NotEmpty(t, newest)
		assert.True(t, slices.Equal(records[n-len(newest):], newest), "the newest records differ")
	}},
	{"is separate for each key", func(t *testing.T, s session) {
		wide := strings.Repeat("x", 40_000)
		names := [][2]string{
			{"a", ""}, {"A", ""}, {"a", "b"}, {"b", "a"}, {"ab", ""}, {"a ", "b"}, {"a", "*"},
			{"a}", "{b"}, {"{a}", "b"}, {"a", "{}"}, {"}", ""}, {"a%3Ab", "c"}, {"a", "\xff"}, {"a", "\xfe"},
			{"a", "../b"}, {"a", "\u00e9"}, {"a", "e\u0301"}, {"a", wide + "1"}, {"a", wide + "2"},
		}
		for _, sep := range []string{":", "/", "\x00", "|", "\n", "}{"} {
			names = append(names, [2]string{"a" + sep + "b", "c"}, [2]string{"a", "b" + sep + "c"}, [2]string{"a" + sep, ""})
		}
		sessions := []session{s, newSession(t, s.store)}
		for _, name := range names {
			sessions = append(sessions, session{t, s.store, store.Key{Agent: name[0], Owner: name[1], Tag: s.key.Tag}})
		}
		for i, each := range sessions {
			each.requireEmpty()
			token, _ := each.hold(long)
			change := fullChange(token, 0, fmt.Sprint(i))
			change.Release = false
			each.commit(change)
		}
		for i, each := range sessions {
			assert.Equal(t, []string{fmt.Sprint(i)}, each.log())
			assert.Equal(t, []string{fmt.Sprint("mark ", i)}, each.marks("mark"))
			assert.Equal(t, fmt.Sprint("label ", i), each.lease().Label)
		}
	}},
}

// everyByte returns the 256 byte values, which are not valid UTF-8.
func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}
