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

var eventChecks = []check{
	{"are read in order after a cursor", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		events := []store.Event{{Seq: 1, Data: "a"}, {Seq: 2}, {Seq: 9, Data: everyByte()}, {Seq: 10, Data: "d"}}
		s.emit(token, events...)
		assert.Equal(t, events, s.events(epoch, 0))
		assert.Equal(t, events[2:], s.events(epoch, 2))
		assert.Equal(t, events[2:], s.events(epoch, 5))
		assert.Empty(t, s.events(epoch, 10))
		assert.Empty(t, s.events(0, 0))
		assert.Zero(t, s.read(store.Query{}).Len)
	}},
	{"are ignored once their Seq is reached", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		first := store.Event{Seq: 3, Data: "first"}
		s.emit(token, store.Event{Data: "no Seq"}, first, first, store.Event{Seq: 2, Data: "earlier"})
		s.commit(store.Change{Token: token, Event: store.Event{Seq: 3, Data: "again"}, EventTTL: long, Records: []string{"a"}})
		assert.Equal(t, []store.Event{first}, s.events(epoch, 0))
		assert.Equal(t, []string{"a"}, s.log(), "the rest of the change applies")
	}},
	{"belong to an epoch and outlive its lease", func(t *testing.T, s session) {
		s.write(0, "a")
		early := []store.Event{{Seq: 1, Data: "a"}, {Seq: 2, Data: "b"}}
		token, first := s.hold(long)
		s.emit(token, early...)
		s.release(token)

		token, second := s.hold(long)
		assert.Empty(t, s.events(second, 0))
		late := store.Event{Seq: 1, Data: "c"}
		s.emit(token, late)
		assert.Equal(t, early, s.events(first, 0))
		assert.Equal(t, []store.Event{late}, s.events(second, 0))
	}},
	{"expire", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		s.commit(store.Change{Token: token, Records: []string{"a"}, Event: store.Event{Seq: 1, Data: "a"}, EventTTL: brief, Release: true})
		s.await("the event to expire", func() bool { return len(s.events(epoch, 0)) == 0 })
		assert.Equal(t, []string{"a"}, s.log())
	}},
	{"all arrive by following More", func(t *testing.T, s session) {
		token, epoch := s.hold(long)
		var events []store.Event
		for seq := 1; seq <= 600; seq++ {
			events = append(events, store.Event{Seq: seq, Data: fmt.Sprint(seq, strings.Repeat(".", 100))})
		}
		s.emit(token, events...)
		assert.True(t, slices.Equal(events, s.events(epoch, 0)), "the events differ")
	}},
}

func (s session) emit(token string, events ...store.Event) {
	s.t.Helper()
	for _, event := range events {
		s.commit(store.Change{Token: token, Event: event, EventTTL: long})
	}
}

// events reads on for as long as the store reports More.
func (s session) events(epoch int64, after int) []store.Event {
	s.t.Helper()
	var events []store.Event
	for {
		view := s.read(store.Query{Epoch: epoch, After: after})
		events = append(events, view.Events...)
		if !view.More {
			return events
		}
		require.NotEmpty(s.t, view.Events, "More comes with some events")
		last := view.Events[len(view.Events)-1].Seq
		require.Greater(s.t, last, after)
		after = last
	}
}
