package storetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/store"
)

var idleChecks = []check{
	{"an idle session expires whole, and can start again", func(t *testing.T, s session) {
		c := s.catalog()
		other := c.add(c.key.Agent, c.key.Owner)
		epoch := c.fill(brief)
		c.awaitExpiry()
		c.requireGone(epoch)
		assert.Equal(t, []store.Key{other.key}, keysOf(c.own()))
		assert.False(t, c.delete())

		c.write(0, "again")
		assert.Equal(t, []string{"again"}, c.log())
		assert.Equal(t, []store.Key{c.key, other.key}, keysOf(c.own()))
	}},
	{"a lease keeps a session, until it is released", func(t *testing.T, s session) {
		c := s.catalog()
		token, _ := c.hold(long)
		c.commit(store.Change{Token: token, Records: []string{"record"}, IdleTTL: brief})
		c.outlast(3 * brief)
		c.add(c.key.Agent, "") // Other writes may sweep.
		assert.Equal(t, []string{"record"}, c.log())
		assert.Equal(t, []store.Key{c.key}, keysOf(c.own()))
		c.release(token)
		c.awaitExpiry()
	}},
	{"a session expires after its lease has lapsed", func(t *testing.T, s session) {
		c := s.catalog()
		token, _ := c.hold(long)
		c.commit(store.Change{Token: token, Records: []string{"record"}, IdleTTL: brief})
		_, err := c.renew(token, brief)
		require.NoError(t, err)
		c.awaitExpiry()
	}},
	{"a later change lengthens the TTL, or ends it", func(t *testing.T, s session) {
		for _, ttl := range []time.Duration{long, 0} {
			c := newSession(t, s.store).catalog()
			token, _ := c.hold(long)
			c.commit(store.Change{Token: token, Records: numbered(0, 1), Marks: []store.Mark{{Name: "mark", Value: "v"}}, IdleTTL: brief})
			_, err := c.renew(token, long)
			require.NoError(t, err)
			c.commit(store.Change{Token: token, At: 1, Records: numbered(1, 2), IdleTTL: ttl, Release: true})
			c.outlast(3 * brief)
			assert.Equal(t, numbered(0, 2), c.log())
			assert.Equal(t, []string{"v"}, c.marks("mark"))
			assert.Equal(t, []store.Key{c.key}, keysOf(c.own()))
		}
	}},
}

// fill gives the session a record, a mark and an event.
func (s session) fill(idle time.Duration) (epoch int64) {
	s.t.Helper()
	token, epoch := s.hold(long)
	s.commit(store.Change{
		Token: token, Records: []string{"record"}, SessionID: "id", Head: "head", IdleTTL: idle, Release: true,
		Marks: []store.Mark{{Name: "mark", Value: "v"}}, Event: store.Event{Seq: 1, Data: "event"}, EventTTL: long,
	})
	return epoch
}

func (s session) awaitExpiry() {
	s.t.Helper()
	s.await("the session to expire", func() bool { return s.read(store.Query{}).Len == 0 })
}

func (s session) requireGone(epoch int64) {
	s.t.Helper()
	s.requireEmpty()
	require.Empty(s.t, s.read(store.Query{Epoch: epoch}).Events)
	_, err := s.store.Scan(s.t.Context(), s.key, 0, 1)
	require.ErrorIs(s.t, err, store.ErrDataMissing)
}
