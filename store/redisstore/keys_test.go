package redisstore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

func TestKeysShareOneHashTagAndHoldNoUserText(t *testing.T) {
	t.Parallel()
	s := newSession(t, testrig.AnyRedis(t).Client(t), WithPrefix("{app}:"))
	s.turn()
	stem := "%7Bapp%7D:{971}:63fcd23b69e2bef58d964b9325869679:"
	assert.ElementsMatch(t, []string{stem + "meta", stem + "log", stem + "marks", "%7Bapp%7D:{971}:index"}, s.storedKeys())
}

func TestReleasedEmptySessionLeavesNoKey(t *testing.T) {
	t.Parallel()
	s := newSession(t, testrig.AnyRedis(t).Client(t))
	s.read(store.Query{Newest: 1, Marks: []string{"m"}})
	assert.Empty(t, s.storedKeys())

	token := s.hold().Token
	s.bid(store.Bid{Token: "waiter", TTL: time.Hour, Queue: 1})
	require.NoError(t, s.st.Release(t.Context(), s.key, token))
	require.NoError(t, s.st.Release(t.Context(), s.key, "waiter"))
	assert.Empty(t, s.storedKeys())
}

func TestCrashedFirstTurnLeavesNoKey(t *testing.T) {
	t.Parallel()
	const brief = 200 * time.Millisecond
	s := newSession(t, testrig.AnyRedis(t).Client(t))
	token := s.hold().Token
	s.commit(store.Change{
		Token: token, Marks: []store.Mark{{Name: "m", Value: "v", TTL: brief}},
		Event: store.Event{Seq: 1}, EventTTL: brief,
	})
	s.bid(store.Bid{Token: "waiter", TTL: brief, Queue: 1, Query: store.Query{Follow: brief}})
	_, err := s.st.Renew(t.Context(), s.key, token, brief)
	require.NoError(t, err)
	eventually(t, "every key expires", func() bool { return len(s.storedKeys()) == 0 })
}

func TestHistoryNeverExpires(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	s := newSession(t, client)
	change := s.hold()
	s.commit(store.Change{Token: change.Token, Marks: []store.Mark{{Name: "m", Value: "v", TTL: time.Hour}}})
	s.bid(store.Bid{Token: "waiter", TTL: time.Hour, Queue: 1})
	s.commit(change)
	keys := s.storedKeys()
	require.Len(t, keys, 7)
	for _, key := range keys {
		assert.EqualValues(t, -1, client.PTTL(t.Context(), key).Val(), key)
	}
}

func TestCommitsPurgeExpiredMarks(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	s := newSession(t, client)
	change := s.hold()
	for i := range 100 {
		change.Marks = append(change.Marks, store.Mark{Name: string(rune('a' + i)), Value: "v", TTL: time.Millisecond})
	}
	s.commit(change)
	eventually(t, "the marks expire", func() bool { return s.read(store.Query{Marks: []string{"a"}}).Marks[0] == "" })
	s.turn()
	s.turn()
	assert.Equal(t, []string{"#"}, client.HKeys(t.Context(), s.redisKey("marks")).Val())
	assert.Len(t, s.storedKeys(), 4)
}

func TestBusySessionShedsOldEvents(t *testing.T) {
	t.Parallel()
	client := testrig.AnyRedis(t).Client(t)
	s := newSession(t, client)
	for _, id := range []string{"1-1", "1-2", "2-1", "2-2"} { // two epochs of long ago
		require.NoError(t, client.Do(t.Context(), "xadd", s.redisKey("events"), id, "data", "old").Err())
	}
	event := store.Event{Seq: 1, Data: "new"}
	s.commit(store.Change{Token: s.hold().Token, Event: event, EventTTL: time.Hour})

	assert.Empty(t, s.read(store.Query{Epoch: 1}).Events)
	assert.Len(t, s.read(store.Query{Epoch: 2}).Events, 2, "it may have run until a moment ago")
	assert.Equal(t, []store.Event{event}, s.read(store.Query{Epoch: s.read(store.Query{}).Lease.Epoch}).Events)
}
