package storage_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/backends"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
)

func TestAnySequenceOfTurnsReadsBackAsAWholeStateModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			backends.Run(t, func(t *testing.T, open func() store.Store) {
				s := &simulation{t: t, rng: rand.New(rand.NewPCG(seed, 0))}
				s.agents = []*runtime.Agent[notes]{
					startAs[notes](t, agentName, open(), s.handle),
					startAs[notes](t, agentName, open(), s.handle),
					startAs[notes](t, agentName, open(), s.handle, runtime.WithCacheBytes(16<<10)),
					startAs[notes](t, agentName, open(), s.handle, runtime.WithCacheBytes(0)),
				}
				for range 150 {
					s.turn()
				}

				spy := &rootSpy{Store: open()}
				cold := startAs[notes](t, agentName, spy, s.handle, runtime.WithCacheBytes(0))
				rebased := 0
				for _, want := range s.saved {
					spy.readRoot = false
					s.check(cold.Chat(chat.WithSnapshotID(want.id)), want)
					if !spy.readRoot {
						rebased++
					}
				}
				assert.Positive(t, rebased, "the sequence is too short for a new base to be written")

				listed, err := cold.Chat(inSession).Snapshots(bounded(t))
				require.NoError(t, err)
				require.Len(t, listed, len(s.saved))
				for i, want := range s.saved {
					require.Equal(t, [2]string{want.id, want.parentID}, [2]string{listed[i].ID, listed[i].ParentID})
				}
			})
		})
	}
}

type outcome int

const (
	succeeds outcome = iota
	failsAndKeeps
	failsAndRollsBack
	panics
)

var errPlanned = errors.New("planned failure")

type snapshot struct {
	id, parentID string
	status       chat.Status
	world        world
}

// simulation takes random turns on several instances, and on the model.
type simulation struct {
	t      *testing.T
	rng    *rand.Rand
	agents []*runtime.Agent[notes]
	saved  []snapshot // In commit order, so the last is the head.

	// What the handler is to do in this turn, and what it was given.
	edits   []func(*runner) error
	outcome outcome
	seen    world
}

func (s *simulation) turn() {
	t := s.t
	parent, at := s.pickParent()
	text := randomText(s.rng)
	given := parent.world.clone()
	given.Messages = append(given.Messages, ai.NewUserTextMessage(text))
	next := snapshot{parentID: parent.id, status: chat.StatusCompleted, world: given.clone()}
	next.world.Turns++
	s.edits, s.outcome = nil, succeeds
	for range s.rng.IntN(6) {
		s.edits = append(s.edits, next.world.edit(s.rng))
	}
	if s.rng.IntN(4) == 0 {
		s.outcome, next.status = failsAndKeeps+outcome(s.rng.IntN(3)), chat.StatusFailed
	}

	agent := s.pickAgent()
	reply, err := agent.Chat(at).Send(bounded(t), text)
	switch s.outcome {
	case succeeds:
		require.NoError(t, err)
	case panics:
		require.ErrorIs(t, err, chat.ErrFailed)
	default:
		require.ErrorIs(t, err, errPlanned)
	}
	require.Equal(t, given, s.seen, "what the handler was given after %d snapshots", len(s.saved))

	next.id = reply.SnapshotID
	switch {
	case s.outcome == succeeds || s.outcome == failsAndKeeps:
		s.saved = append(s.saved, next)
	case len(s.saved) == 0: // A first turn that rolls back leaves an empty snapshot.
		s.saved = append(s.saved, snapshot{id: next.id, status: chat.StatusFailed})
	default:
		require.Equal(t, parent.id, reply.SnapshotID)
	}
	s.check(agent.Chat(inSession), s.saved[len(s.saved)-1])
	earlier := s.saved[s.rng.IntN(len(s.saved))]
	s.check(s.pickAgent().Chat(chat.WithSnapshotID(earlier.id)), earlier)
}

// pickParent mostly follows the head, and mostly branches near it, so that chains grow long.
func (s *simulation) pickParent() (snapshot, chat.Option) {
	n, reach := len(s.saved), 5
	switch roll := s.rng.IntN(50); {
	case n == 0:
		return snapshot{}, inSession
	case roll == 0:
		reach = n
	case roll > 7:
		return s.saved[n-1], inSession
	}
	parent := s.saved[n-1-s.rng.IntN(min(n, reach))]
	return parent, chat.WithSnapshotID(parent.id)
}

// pickAgent favours the first, so that it is often warm while the others fall behind.
func (s *simulation) pickAgent() *runtime.Agent[notes] {
	return s.agents[max(0, s.rng.IntN(len(s.agents)+2)-2)]
}

func (s *simulation) handle(ctx context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	sess, err := sessionrunner.FromContext[notes](ctx)
	if err != nil {
		return nil, err
	}
	s.seen = world{Messages: sess.Messages(), Artifacts: sess.Artifacts(), Notes: sess.Custom(), Turns: turn.TurnIndex}.clone()
	for i, slot := range slots {
		if s.seen.Slots[i], err = slot.Get(sess.Session); err != nil {
			return nil, err
		}
	}
	for _, edit := range s.edits {
		if err := edit(sess); err != nil {
			return nil, err
		}
	}
	switch s.outcome {
	case failsAndKeeps:
		return &sessionrunner.TurnResult{}, errPlanned
	case failsAndRollsBack:
		return nil, errPlanned
	case panics:
		panic("planned panic")
	default:
		return nil, nil
	}
}

// check compares what a caller can read. Slots and the turn's index reach only handlers.
func (s *simulation) check(c *chat.Chat[notes], want snapshot) {
	s.t.Helper()
	got, err := c.Snapshot(bounded(s.t))
	require.NoError(s.t, err)
	want.world = world{Messages: want.world.Messages, Artifacts: want.world.Artifacts, Notes: want.world.Notes}.clone()
	read := world{Messages: got.Messages, Artifacts: got.Artifacts, Notes: got.State}.clone()
	require.Equal(s.t, want, snapshot{id: got.ID, parentID: got.ParentID, status: got.Status, world: read})
}

// rootSpy notices reads of a log's first record. Every chain starts there, so a
// cold load that does without it has found a later base.
type rootSpy struct {
	store.Store
	readRoot bool
}

func (s *rootSpy) Read(ctx context.Context, key store.Key, query store.Query) (store.View, error) {
	view, err := s.Store.Read(ctx, key, query)
	s.readRoot = s.readRoot || len(view.Records) == view.Len
	return view, err
}

func (s *rootSpy) Scan(ctx context.Context, key store.Key, from, to int) ([]string, error) {
	s.readRoot = s.readRoot || from == 0
	return s.Store.Scan(ctx, key, from, to)
}
