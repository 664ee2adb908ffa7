package main

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/turnloop-go/turnloop/chat"
)

func soundHistory() *history {
	return &history{
		sends: []send{
			{input: "a", call: 10, done: 20, reply: "0 x", snapshotID: "A"},
			{input: "b", call: 30, done: 40, reply: "1 y", snapshotID: "B"},
		},
		reads: []read{{turns: 1, call: 22, done: 28}},
		turns: []turn{{"a", "0 x"}, {"b", "1 y"}},
		snapshots: []chat.SnapshotInfo{
			{ID: "A", Status: chat.StatusCompleted},
			{ID: "B", ParentID: "A", Status: chat.StatusCompleted},
		},
	}
}

func TestCheckNamesEachBreach(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(*history)
		want   []breach
	}{
		"sound":                        {func(*history) {}, nil},
		"overlap allows either order":  {func(h *history) { h.sends[1].call = 5 }, nil},
		"acknowledged but not saved":   {func(h *history) { h.turns, h.snapshots = h.turns[:1], h.snapshots[:1] }, []breach{lost, unlinearizable}},
		"another run's reply":          {func(h *history) { h.sends[1].reply = "1 z" }, []breach{lost, unlinearizable}},
		"against the clock":            {func(h *history) { h.sends[1].call, h.sends[1].done = 1, 2 }, []breach{outOfOrder, unlinearizable}},
		"handler saw an old state":     {func(h *history) { h.sends[1].reply, h.turns[1].reply = "0 y", "0 y" }, []breach{outOfOrder}},
		"stale read":                   {func(h *history) { h.reads[0].turns = 0 }, []breach{unlinearizable}},
		"fork":                         {func(h *history) { h.snapshots[1].ParentID = "" }, []breach{brokenChain}},
		"another turn's snapshot":      {func(h *history) { h.sends[1].snapshotID = "A" }, []breach{brokenChain}},
		"saved but never acknowledged": {func(h *history) { h.sends[1] = send{input: "b", call: 30, done: 40, err: chat.ErrBusy} }, []breach{stuck}},
		"unreadable":                   {func(h *history) { h.unreadable = errors.New("corrupt") }, []breach{stuck}},
		"saved twice": {func(h *history) {
			h.turns = append(h.turns, turn{"b", "2 z"})
			h.snapshots = append(h.snapshots, chat.SnapshotInfo{ID: "C", ParentID: "B", Status: chat.StatusCompleted})
		}, []breach{doubled, unlinearizable}},
	} {
		t.Run(name, func(t *testing.T) {
			h := soundHistory()
			c.damage(h)
			var got []breach
			for _, v := range check(h) {
				got = append(got, v.breach)
			}
			assert.Equal(t, c.want, slices.Compact(got))
		})
	}
}
