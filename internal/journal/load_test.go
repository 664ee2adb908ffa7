package journal_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/internal/state"
)

func TestEverySnapshotOfEveryBranchLoads(t *testing.T) {
	for seed := range uint64(4) {
		rng, s := rand.New(rand.NewPCG(seed, 9)), new(session).talk(t, 1, 10)
		anyPoint := func() *journal.Point { return s.points[rng.IntN(len(s.points))] }
		for i := range 150 {
			parent := s.last()
			if rng.IntN(8) == 0 { // Another instance branches from what it loaded.
				var err error
				parent, err = s.open(0).Load(t.Context(), anyPoint().Pos, nil)
				require.NoError(t, err)
			}
			next := say(t, parent.State, fmt.Sprintf("%0*d", rng.IntN(3000), i))
			if rng.IntN(4) == 0 {
				next.Messages = state.NewList(next.Messages.Items()[rng.IntN(next.Messages.Len()):])
				next.Custom = strconv.Itoa(i)
			}
			s.commit(parent, next)
		}
		for _, want := range s.points {
			for _, known := range []*journal.Point{nil, want, anyPoint()} {
				got, err := s.open(rng.IntN(5)).Load(t.Context(), want.Pos, known)
				require.NoError(t, err)
				requireSamePoint(t, want, got)
			}
		}
	}
}

func TestAnEmptySessionIsAtItsOrigin(t *testing.T) {
	got, err := new(session).open(0).Head(t.Context(), new(session).talk(t, 1, 10).last())
	require.NoError(t, err)
	assert.Equal(t, journal.Origin(state.State{}), got)
}

func TestAReaderReadsOnlyWhatItMissed(t *testing.T) {
	s := new(session).talk(t, 100, 10)
	for _, behind := range []int{0, 1, 7} {
		log := s.open(0)
		got, err := log.Head(t.Context(), s.points[99-behind])
		require.NoError(t, err)
		requireSamePoint(t, s.last(), got)
		assert.Equal(t, behind, s.scanned().records)
		assert.Equal(t, behind > 0, log.Scanned())
	}
}

func TestAPointFromAnotherLogIsNotTrusted(t *testing.T) {
	s, deleted := new(session).talk(t, 5, 10), new(session).talk(t, 5, 20)
	for _, stale := range deleted.points {
		got, err := s.open(0).Head(t.Context(), stale)
		require.NoError(t, err)
		requireSamePoint(t, s.last(), got)
	}
}

func TestAGrowingHistoryIsNeverWrittenAgain(t *testing.T) {
	s := new(session).talk(t, 3000, 5)
	for i, record := range s.records {
		require.Less(t, len(record), len(s.records[10])+16, "record %d", i)
	}
}

func TestAColdLoadFollowsTheLiveState(t *testing.T) {
	s := new(session).talk(t, 10, 500)
	for i := range 1000 {
		next := say(t, s.last().State, fmt.Sprintf("%500d", i))
		next.Messages = state.NewList(next.Messages.Items()[1:])
		want := s.commit(s.last(), next)
		if i%37 == 0 {
			got, err := s.open(0).Head(t.Context(), nil)
			require.NoError(t, err)
			requireSamePoint(t, want, got)
			require.Less(t, s.scanned().bytes, 5*next.Bytes(), "turn %d", i)
		}
	}
}

func TestLongLogsAreReadInPages(t *testing.T) {
	for _, s := range []*session{
		new(session).talk(t, 1500, 10),
		new(session).talk(t, 100, 30_000),
		new(session).talk(t, 500, 10).talk(t, 60, 30_000).talk(t, 500, 10),
	} {
		requirePaged := func() {
			require.Equal(t, len(s.records), s.scanned().records, "each record is read once")
			require.Less(t, len(s.scans), 12)
			for _, page := range s.scans {
				require.LessOrEqual(t, page.records, 512)
				require.Less(t, page.bytes, 600<<10)
			}
		}
		got, err := s.open(0).Head(t.Context(), nil)
		require.NoError(t, err)
		requireSamePoint(t, s.last(), got)
		requirePaged()

		headers, err := s.open(0).Headers(t.Context())
		require.NoError(t, err)
		require.Len(t, headers, len(s.records))
		for pos, h := range headers {
			require.Equal(t, s.points[pos].Header, h)
		}
		requirePaged()
	}
}

func TestEveryFieldOfAHeaderSurvives(t *testing.T) {
	s := new(session).talk(t, 2, 10)
	want := s.last().Header
	want.Failure, want.Pauses = strings.Repeat("why ", 100), map[string]string{"a": "1", "b": "2"}
	s.commitAs(s.last(), s.last().State, want)
	got, err := s.open(0).Header(t.Context(), 2)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}
