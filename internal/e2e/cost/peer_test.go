package cost

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

type peerSnapshot = aix.SessionSnapshot[counter]

// definePeer is the same agent on Genkit's own runtime. It reads the whole
// history whatever its handler does, so one handler serves for every row.
func definePeer(st aix.SessionStore[counter], chunks int) *aix.Agent[counter] {
	return aix.NewCustomAgent("agent", func(ctx context.Context, out aix.Responder, s *aix.SessionRunner[counter]) (*aix.AgentResult, error) {
		err := s.Run(ctx, func(context.Context, *aix.AgentInput) (*aix.TurnResult, error) {
			for range chunks {
				out.SendModelChunk(token())
			}
			s.AddMessages(reply())
			s.UpdateCustom(bump)
			return &aix.TurnResult{FinishReason: aix.AgentFinishReasonStop}, nil
		})
		return s.Result(), err
	}, aix.WithSessionStore(st))
}

// seedPeer starts sessions at a depth. Genkit's turn costs the same however the
// snapshot before it came about.
func seedPeer(t testing.TB, st aix.SessionStore[counter], sessions, turns int) []string {
	ids := newSessions(sessions)
	for _, id := range ids {
		savePeer(t, st, id, history(turns))
	}
	return ids
}

func savePeer(t testing.TB, st aix.SessionStore[counter], session string, messages []*ai.Message) {
	now := time.Now()
	state := &aix.SessionState[counter]{SessionID: session, Messages: messages, Custom: counter{Turns: len(messages) / 2}}
	_, err := st.SaveSnapshot(t.Context(), uuid.NewString(), func(*peerSnapshot) (*peerSnapshot, error) {
		return &peerSnapshot{SessionID: session, Status: aix.SnapshotStatusCompleted, State: state, CreatedAt: now, UpdatedAt: now}, nil
	})
	require.NoError(t, err)
}

// peerStore is a plain Redis store for Genkit's runtime: one JSON value for each
// snapshot, and the ID of each session's latest. It takes no lock.
type peerStore struct{ rdb *redis.Client }

func (p peerStore) GetSnapshot(ctx context.Context, id string) (snapshot *peerSnapshot, _ error) {
	data, err := p.rdb.Get(ctx, "peer:snapshot:"+id).Bytes()
	if err != nil {
		return nil, unlessMissing(err)
	}
	err = json.Unmarshal(data, &snapshot)
	return snapshot, err
}

func (p peerStore) GetLatestSnapshot(ctx context.Context, session string) (*peerSnapshot, error) {
	id, err := p.rdb.Get(ctx, "peer:latest:"+session).Result()
	if err != nil {
		return nil, unlessMissing(err)
	}
	return p.GetSnapshot(ctx, id)
}

func (p peerStore) SaveSnapshot(ctx context.Context, id string, fn func(*peerSnapshot) (*peerSnapshot, error)) (*peerSnapshot, error) {
	existing, err := p.GetSnapshot(ctx, id)
	if err != nil {
		return nil, err
	}
	snapshot, err := fn(existing)
	if snapshot == nil || err != nil {
		return nil, err
	}
	snapshot.SnapshotID = id
	data, err := json.Marshal(snapshot)
	if err != nil {
		return nil, err
	}
	return snapshot, p.rdb.MSet(ctx, "peer:snapshot:"+id, data, "peer:latest:"+snapshot.SessionID, id).Err()
}

func unlessMissing(err error) error {
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return err
}

// The floor is two bare scripts, which take a lease and append the turn.
var (
	floorAcquire = redis.NewScript(`return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', 10000) and redis.call('LLEN', KEYS[2])`)
	floorCommit  = redis.NewScript(`
		if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('lost') end
		redis.call('DEL', KEYS[1])
		return redis.call('RPUSH', KEYS[2], ARGV[2])`)
)

func floorTurn(rdb *redis.Client, session string, question *ai.Message) error {
	ctx, keys := context.Background(), []string{"floor:lease:" + session, "floor:log:" + session}
	if err := floorAcquire.Run(ctx, rdb, keys, "token").Err(); err != nil {
		return err
	}
	data, err := json.Marshal([]*ai.Message{question, reply()})
	if err != nil {
		return err
	}
	return floorCommit.Run(ctx, rdb, keys, "token", data).Err()
}
