package journal_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/snapid"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/store"
)

// session is a log whose records a test can damage, and whose reads it can count.
type session struct {
	store.Store // A journal only scans.

	records []string
	head    string
	points  []*journal.Point
	scans   []scan
}

type scan struct{ records, bytes int }

func (s *session) Scan(_ context.Context, _ store.Key, from, to int) ([]string, error) {
	page, bytes := s.records[from:to], 0
	for _, record := range page {
		bytes += len(record)
	}
	s.scans = append(s.scans, scan{len(page), bytes})
	return slices.Clone(page), nil
}

func (s *session) scanned() (total scan) {
	for _, page := range s.scans {
		total.records += page.records
		total.bytes += page.bytes
	}
	return total
}

// open starts a reader whose view came with the newest records.
func (s *session) open(newest int) *journal.Log {
	s.scans = nil
	n := len(s.records)
	return journal.Open(s, store.Key{}, &store.View{Head: s.head, Len: n, Records: s.records[max(n-newest, 0):]})
}

func (s *session) last() *journal.Point {
	if len(s.points) == 0 {
		return journal.Origin(state.State{})
	}
	return s.points[len(s.points)-1]
}

func (s *session) commit(parent *journal.Point, next state.State) *journal.Point {
	now := time.UnixMicro(1_700_000_000_000_000 + int64(len(s.records))).UTC()
	return s.commitAs(parent, next, journal.Header{
		ID: snapid.Derive(snapid.Tag("s"), now.String()), ParentID: parent.ID, Turns: parent.Turns + 1,
		Status: aix.SnapshotStatusCompleted, Reason: aix.AgentFinishReasonStop, Created: now, Updated: now,
	})
}

func (s *session) commitAs(parent *journal.Point, next state.State, h journal.Header) *journal.Point {
	change := store.Change{At: len(s.records)}
	p := parent.Append(&change, h, next)
	s.records, s.head, s.points = append(s.records, change.Records...), change.Head, append(s.points, p)
	return p
}

// talk commits turns that each add a message of about size bytes.
func (s *session) talk(t testing.TB, turns, size int) *session {
	t.Helper()
	for range turns {
		s.commit(s.last(), say(t, s.last().State, fmt.Sprintf("%0*d", size, len(s.records))))
	}
	return s
}

func say(t testing.TB, s state.State, text string) state.State {
	t.Helper()
	item, err := codec.EncodeMessage(ai.NewUserTextMessage(text), "")
	require.NoError(t, err)
	s.Messages = s.Messages.Append(item)
	return s
}

func requireSamePoint(t *testing.T, want, got *journal.Point) {
	t.Helper()
	require.Equal(t, want.Header, got.Header)
	require.Equal(t, want.Pos, got.Pos)
	require.True(t, slices.Equal(want.State.Messages.Items(), got.State.Messages.Items()), "messages at %d", want.Pos)
	require.Equal(t, want.State.Custom, got.State.Custom)
}
