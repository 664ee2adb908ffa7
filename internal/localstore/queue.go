package localstore

import (
	"slices"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/store"
)

type ticket struct {
	token   string
	first   bool
	expires time.Time
	woken   bool // it has been told that the lease is free
}

// queue holds tickets in the order in which they will be served.
type queue []ticket

func (q *queue) find(token string) int {
	return slices.IndexFunc(*q, func(t ticket) bool { return t.token == token })
}

// place returns how many tickets are ahead of the bid.
func (q *queue) place(bid store.Bid) int {
	i := slices.IndexFunc(*q, func(t ticket) bool { return t.token == bid.Token || bid.First && !t.first })
	if i < 0 {
		return len(*q)
	}
	return i
}

// join takes or refreshes the bid's ticket, if it asks for one.
func (q *queue) join(bid store.Bid, now time.Time) error {
	if bid.Queue <= 0 {
		return nil
	}
	joined := ticket{token: bid.Token, first: bid.First, expires: now.Add(bid.TTL)}
	if i := q.find(bid.Token); i >= 0 {
		joined.first = joined.first || (*q)[i].first
	} else if len(*q) >= bid.Queue && !bid.First {
		return status.PublicErrorf(store.ErrQueueFull, "%d sends already wait for the session; try again later", len(*q))
	}
	place := q.place(bid)
	q.leave(bid.Token)
	*q = slices.Insert(*q, place, joined)
	return nil
}

func (q *queue) leave(token string) {
	*q = slices.DeleteFunc(*q, func(t ticket) bool { return t.token == token })
}

func (q *queue) expire(now time.Time) {
	*q = slices.DeleteFunc(*q, func(t ticket) bool { return !now.Before(t.expires) })
}
