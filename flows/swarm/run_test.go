package swarm_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/flows/swarm"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

func TestNewRefuses(t *testing.T) {
	a := always("a", swarm.Update{})
	one := []swarm.Node{a}
	for want, cfg := range map[string]swarm.Config{
		"no nodes":                  {},
		`two nodes have the ID "a"`: {Nodes: []swarm.Node{a, a}},
		`unknown node "to"`:         {Nodes: one, Edges: edges("a", "to")},
		`unknown node "from"`:       {Nodes: one, Edges: edges("from", "a")},
		"Nodes[0] is empty":         {Nodes: []swarm.Node{{Think: a.Think}}},
		"not UTF-8":                 {Nodes: []swarm.Node{{ID: "\xff", Think: a.Think}}},
		"no Think":                  {Nodes: []swarm.Node{{ID: "a"}}},
		`timeout of node "a"`:       {Nodes: []swarm.Node{{ID: "a", Think: a.Think, Timeout: -1}}},
		"the timeout, -1ns":         {Nodes: one, Timeout: -1},
		"step limit":                {Nodes: one, MaxSteps: -1},
		"unknown reducer":           {Nodes: one, Reducers: map[string]swarm.Reducer{"k": 9}},
		`"k" is not JSON`:           {Nodes: one, State: map[string]any{"k": math.NaN()}},
	} {
		_, err := swarm.New(cfg)
		assert.ErrorIs(t, err, status.ErrInvalidArgument)
		assert.ErrorContains(t, err, want)
	}
}

func TestMailReachesSuccessorsInTheNextStep(t *testing.T) {
	reader := func(v swarm.View) swarm.Update {
		line := fmt.Sprint(v.Node, v.Step)
		for _, m := range v.Mail {
			line += fmt.Sprintf(" %s/%s/%s", m.From, m.Kind, m.Text)
		}
		return say(swarm.Answer, line)
	}
	sender := always("a", swarm.Update{Halt: true, Messages: []swarm.Message{
		{Text: "all", From: "forged"}, {Kind: swarm.Tool, Text: "one", To: "c"},
	}})
	result := run(t, swarm.Config{
		Nodes: []swarm.Node{node("d", reader), node("c", reader), node("b", reader), sender},
		Edges: edges("a", "b", "a", "c", "a", "c"),
	})
	assert.Equal(t, "b0\nc0\nd0\nb1 a/thought/all\nc1 a/thought/all a/tool/one", result.Answer)
	assert.Equal(t, 2, result.Steps)
	assert.Equal(t, sessionrunner.FinishReasonStop, result.FinishReason)
}

func TestHaltIsPermanent(t *testing.T) {
	once := say(swarm.Answer, "once")
	once.Halt = true
	result := run(t, swarm.Config{
		Nodes: []swarm.Node{always("halts", once), always("nags", say(swarm.Thought, "wake up"))},
		Edges: edges("nags", "halts", "nags", "nags"),
	})
	assert.Equal(t, "once", result.Answer)
	assert.Equal(t, 10, result.Steps)
	assert.Equal(t, sessionrunner.FinishReasonLength, result.FinishReason)
}

func TestACycleThatEndsAtTheLimitIsNotCutShort(t *testing.T) {
	player := func(v swarm.View) swarm.Update {
		update := say(swarm.Answer, fmt.Sprint(v.Node, len(v.Past)))
		update.Halt = v.Step == 2
		return update
	}
	cfg := swarm.Config{Nodes: []swarm.Node{node("a", player), node("b", player)}, Edges: edges("a", "b", "b", "a"), MaxSteps: 3}
	result := run(t, cfg)
	assert.Equal(t, "a0\nb0\na1\nb1\na3\nb3", result.Answer)
	assert.Equal(t, sessionrunner.FinishReasonStop, result.FinishReason)
	cfg.MaxSteps = 2
	assert.Equal(t, sessionrunner.FinishReasonLength, run(t, cfg).FinishReason)
}

func TestTheClockIsReadOnceAStep(t *testing.T) {
	var ticks int64
	tell := func(v swarm.View) swarm.Update { return say(swarm.Answer, fmt.Sprint(v.Now.Unix())) }
	result := run(t, swarm.Config{
		Nodes: []swarm.Node{node("a", tell), node("b", tell)}, Edges: edges("a", "a", "a", "b"), MaxSteps: 2,
		Clock: func() time.Time { ticks++; return time.Unix(ticks, 0) },
	})
	assert.Equal(t, "1\n1\n2\n2", result.Answer)
}

func TestFinishingOrderNeverShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results, orders := map[string]bool{}, map[string]bool{}
		for seed := range uint64(200) {
			random, finished := rand.New(rand.NewPCG(seed, 0)), make(chan string, 18)
			cfg := swarm.Config{
				MaxSteps: 3,
				Clock:    func() time.Time { return time.Unix(7, 0) },
				Reducers: map[string]swarm.Reducer{"list": swarm.Append, "set": swarm.UniqueAppend, "tree": swarm.DeepMerge},
			}
			for _, i := range random.Perm(6) {
				id, delays := fmt.Sprint("n", i), random.Perm(1000)
				cfg.Edges = append(cfg.Edges, edges(id, fmt.Sprint("n", (i+1)%6), id, fmt.Sprint("n", (i+3)%6))...)
				cfg.Nodes = append(cfg.Nodes, node(id, func(v swarm.View) swarm.Update {
					time.Sleep(time.Duration(delays[v.Step]) * time.Millisecond)
					finished <- id
					update := say(swarm.Answer, fmt.Sprint(id, v.Now.Unix(), v.State, len(v.Mail)))
					update.Writes = map[string]any{"last": id, "list": v.Mail, "set": i % 4, "tree": map[string]any{id: v.Step, "all": id}}
					return update
				}))
			}
			results[asJSON(run(t, cfg))] = true
			var order strings.Builder
			for range cap(finished) {
				order.WriteString(<-finished)
			}
			orders[order.String()] = true
		}
		assert.Len(t, results, 1)
		assert.Len(t, orders, 200)
	})
}

func TestCancellingEndsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := build(t, swarm.Config{Edges: edges("a", "a"), Nodes: []swarm.Node{node("a", func(v swarm.View) swarm.Update {
		if v.Step == 1 {
			cancel()
			<-t.Context().Done()
		}
		return say(swarm.Answer, "so far")
	})}})
	result, err := s.Run(ctx, "go")
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "so far", result.Answer)
}
