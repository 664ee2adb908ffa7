package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// examples is how many violations of each kind a report spells out.
const examples = 3

type report struct {
	seed    uint64
	elapsed time.Duration
	faults  map[string]int
	caught  int

	acknowledged, requests, repeats int64
	sessions, reads                 int
	slowest                         time.Duration
	violations                      []violation
}

func (r *report) add(h *history) {
	r.sessions++
	r.reads += len(h.reads)
	for _, s := range h.sends {
		r.slowest = max(r.slowest, s.done-s.call)
	}
	r.violations = append(r.violations, check(h)...)
}

func (r *report) of(b breach) []violation {
	return slices.DeleteFunc(slices.Clone(r.violations), func(v violation) bool { return v.breach != b })
}

func (r *report) String() string {
	var out strings.Builder
	row := func(name string, value any) { fmt.Fprintf(&out, "%-26s %v\n", name, value) }
	row("seed", r.seed)
	row("time", r.elapsed.Round(time.Second))
	row("sessions", r.sessions)
	row("acknowledged turns", r.acknowledged)
	row("deliberate repeats", r.repeats)
	row("reads", r.reads)
	row("HTTP requests", r.requests)
	row("slowest send", r.slowest.Round(time.Millisecond))
	row("handlers caught mid-turn", r.caught)
	total := 0
	for _, n := range r.faults {
		total += n
	}
	row("faults", total)
	for _, kind := range slices.Sorted(maps.Keys(r.faults)) {
		row("  "+kind, r.faults[kind])
	}
	row("violations", len(r.violations))
	for _, b := range breaches {
		found := r.of(b)
		row("  "+string(b), len(found))
		for _, v := range found[:min(len(found), examples)] {
			fmt.Fprintf(&out, "    session %s: %s\n", v.session, v.detail)
		}
	}
	return out.String()
}
