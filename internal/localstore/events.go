package localstore

import (
	"sort"
	"time"

	"github.com/turnloop-go/turnloop/store"
)

const (
	maxEvents     = 10_000   // kept for a session
	maxEventBytes = 32 << 20 // kept for a session, unless its newest event alone is larger
	eventsPerView = 256
)

type event struct {
	store.Event
	epoch   int64
	expires time.Time
}

// events holds a session's events in order of epoch, then Seq.
type events struct {
	kept  []event
	bytes int
}

func (e *events) add(next event) {
	e.kept = append(e.kept, next)
	e.bytes += len(next.Data)
	for len(e.kept) > maxEvents || e.bytes > maxEventBytes && len(e.kept) > 1 {
		e.dropOldest()
	}
}

func (e *events) expire(now time.Time) {
	for len(e.kept) > 0 && !now.Before(e.kept[0].expires) {
		e.dropOldest()
	}
}

func (e *events) dropOldest() {
	e.bytes -= len(e.kept[0].Data)
	e.kept[0] = event{} // the array outlives the slot
	e.kept = e.kept[1:]
}

// after returns a page of the epoch's live events whose Seq is above seq.
func (e *events) after(epoch int64, seq int, now time.Time) (page []store.Event, more bool) {
	start := sort.Search(len(e.kept), func(i int) bool {
		return e.kept[i].epoch > epoch || e.kept[i].epoch == epoch && e.kept[i].Seq > seq
	})
	for _, next := range e.kept[start:] {
		switch {
		case next.epoch != epoch:
			return page, false
		case len(page) == eventsPerView:
			return page, true
		case now.Before(next.expires):
			page = append(page, next.Event)
		}
	}
	return page, false
}
