package main

import (
	"fmt"
	"math"
	"time"

	"github.com/anishathalye/porcupine"
)

// never is when a send that was not acknowledged ends: it may commit at any later time.
const never = time.Duration(math.MaxInt64)

// span is when an input must have committed: after its first send, and before its first acknowledgement.
type span struct {
	call, done time.Duration
	reply      string
}

func (h *history) spans() map[string]span {
	spans := map[string]span{}
	for _, s := range h.sends {
		sp, ok := spans[s.input]
		if !ok {
			sp = span{call: s.call, done: never}
		}
		sp.call = min(sp.call, s.call)
		if s.err == nil && s.done < sp.done {
			sp.done, sp.reply = s.done, s.reply
		}
		spans[s.input] = sp
	}
	return spans
}

// linearize asks Porcupine for an order of the clients' operations, each within
// its own span of time, that builds the final history one turn after another.
func linearize(h *history) error {
	saved := map[string]string{}
	for _, t := range h.turns {
		saved[t.input] = t.reply
	}
	var ops []porcupine.Operation
	var end time.Duration
	add := func(op any, call, done time.Duration) {
		ops = append(ops, porcupine.Operation{Input: op, Call: int64(call), Return: int64(done)})
		if done != never {
			end = max(end, done)
		}
	}
	for input, s := range h.spans() {
		if s.done != never {
			add(turn{input, s.reply}, s.call, s.done)
		} else if reply, ok := saved[input]; ok {
			add(turn{input, reply}, s.call, never)
		}
	}
	for _, r := range h.reads {
		add(r, r.call, r.done)
	}
	add(read{turns: len(h.turns)}, end+1, never)

	model := porcupine.Model{
		Init: func() any { return 0 }, // The number of turns so far.
		Step: func(state, op, _ any) (bool, any) {
			n, _ := state.(int)
			if r, ok := op.(read); ok {
				return r.turns == n, n
			}
			return n < len(h.turns) && op == h.turns[n], n + 1
		},
	}
	if result := porcupine.CheckOperationsTimeout(model, ops, time.Minute); result != porcupine.Ok {
		return fmt.Errorf("the verdict on its %d operations is %s", len(ops), result)
	}
	return nil
}
