package journal_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/journal"
	"github.com/turnloop-go/turnloop/store"
)

// seal makes a record with a valid checksum.
func seal(version byte, body string) string {
	sum := crc32.Checksum([]byte(body), crc32.MakeTable(crc32.Castagnoli))
	return string(binary.LittleEndian.AppendUint32([]byte{version}, sum)) + body
}

func body(record string) string { return record[5:] }

func TestAnyDamageToARecordIsAnError(t *testing.T) {
	s := new(session).talk(t, 3, 10)
	for pos, whole := range slices.Clone(s.records) {
		for i := range len(whole) {
			flipped := []byte(whole)
			flipped[i] ^= 1
			for _, s.records[pos] = range []string{whole[:i], string(flipped)} {
				_, err := s.open(0).Head(t.Context(), nil)
				require.ErrorIs(t, err, store.ErrCorrupt, "record %d, byte %d", pos, i)
			}
		}
		s.records[pos] = whole
	}
}

func TestSoundRecordsInTheWrongPlaceAreCorrupt(t *testing.T) {
	for name, damage := range map[string]func([]string) []string{
		"the first is gone": func(r []string) []string { return r[1:] },
		"one is gone":       func(r []string) []string { return slices.Delete(r, 2, 3) },
		"the last is gone":  func(r []string) []string { return r[:4] },
		"two are swapped":   func(r []string) []string { return []string{r[0], r[2], r[1], r[3], r[4]} },
	} {
		s := new(session).talk(t, 5, 10)
		s.records = damage(s.records)
		_, err := s.open(0).Head(t.Context(), nil)
		assert.ErrorIs(t, err, store.ErrCorrupt, name)
	}
}

func TestANewerVersionIsNotCorrupt(t *testing.T) {
	s := new(session).talk(t, 3, 10)
	s.records[1] = seal(journal.Version+1, "a layout that this build does not know")
	_, err := s.open(0).Head(t.Context(), nil)
	assert.ErrorIs(t, err, store.ErrNewerFormat)
	assert.NotErrorIs(t, err, store.ErrCorrupt)

	_, err = s.open(0).Headers(t.Context())
	assert.ErrorIs(t, err, store.ErrNewerFormat)
}

func TestAMarkOutsideTheLogIsCorrupt(t *testing.T) {
	view := &store.View{Len: 3}
	pos, err := journal.Position("2", view)
	require.NoError(t, err)
	assert.Equal(t, 2, pos)
	for _, mark := range []string{"3", "-1", "x", ""} {
		_, err := journal.Position(mark, view)
		assert.ErrorIs(t, err, store.ErrCorrupt, mark)
	}
}

// FuzzRecord puts any bytes behind a valid checksum, after one sound record.
// Loading them gives a state or a matchable error.
func FuzzRecord(f *testing.F) {
	s := new(session).talk(f, 1, 40)
	first := s.last()
	artifact := first.State.Messages.Items()[0] // Artifacts have the layout of messages.
	next := say(f, first.State, "more").WithSlot("slot", "1").WithArtifact(artifact)
	next.Custom = `{"n":1}`
	h := first.Header
	h.Failure, h.Pauses = "failure", map[string]string{"request": first.ID}
	s.commitAs(first, next, h)
	for _, record := range s.records {
		f.Add(byte(journal.Version), body(record))
	}
	f.Add(byte(journal.Version+1), "")

	f.Fuzz(func(t *testing.T, version byte, data string) {
		// A third record keeps the fuzzed one from having to be the named head.
		fuzzed := &session{records: []string{s.records[0], seal(version, data), ""}}
		for _, known := range []*journal.Point{nil, first} {
			p, err := fuzzed.open(0).Load(t.Context(), 1, known)
			if err == nil {
				_, err = p.State.Public("s")
			}
			require.True(t, err == nil || errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrNewerFormat), "%v", err)
		}
	})
}
