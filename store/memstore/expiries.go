package memstore

import (
	"time"

	"github.com/turnloop-go/turnloop/store"
)

// expiry says when to look at a mark or a session again. It may have been rewritten since.
type expiry struct {
	at   time.Time
	key  store.Key
	mark string
}

// expiries is a container/heap with the earliest on top.
type expiries []expiry

func (e *expiries) Len() int           { return len(*e) }
func (e *expiries) Less(i, j int) bool { return (*e)[i].at.Before((*e)[j].at) }
func (e *expiries) Swap(i, j int)      { (*e)[i], (*e)[j] = (*e)[j], (*e)[i] }

func (e *expiries) Push(x any) {
	pushed, _ := x.(expiry)
	*e = append(*e, pushed)
}

func (e *expiries) Pop() any {
	last := len(*e) - 1
	popped := (*e)[last]
	(*e)[last] = expiry{}
	*e = (*e)[:last]
	return popped
}
