package journal

import (
	"context"
	"fmt"
	"slices"

	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/store"
)

// Records are read in pages, so that a long session never blocks the store for long.
const (
	pageRecords = 500
	pageBytes   = 512 << 10
	pageGap     = 4 // A page spans short branches, and ends at a longer one.
)

// Log reads one session's records, as of one view. It is not safe for concurrent use.
type Log struct {
	store store.Store
	key   store.Key
	view  *store.View

	page      []string
	pageStart int
	scanned   bool
}

// Open starts from the records that came with the view.
func Open(st store.Store, key store.Key, view *store.View) *Log {
	return &Log{store: st, key: key, view: view, page: view.Records, pageStart: view.Len - len(view.Records)}
}

// Scanned reports whether anything had to be read beyond the view.
func (l *Log) Scanned() bool { return l.scanned }

// Head loads the last snapshot, or the origin of an empty session. Known is a
// point that may save work, or nil.
func (l *Log) Head(ctx context.Context, known *Point) (*Point, error) {
	if l.view.Len == 0 {
		return Origin(state.State{}), nil
	}
	return l.Load(ctx, l.view.Len-1, known)
}

// Load loads the snapshot at a position.
func (l *Log) Load(ctx context.Context, pos int, known *Point) (*Point, error) {
	if known != nil && known.Pos == pos && pos == l.view.Len-1 && known.head() == l.view.Head {
		return known, nil
	}
	chain, from, err := l.chain(ctx, pos, known)
	if err != nil {
		return nil, err
	}
	for _, rec := range slices.Backward(chain) {
		if from, err = from.Apply(rec.diff); err != nil {
			return nil, corrupt(pos, "its chain does not replay: "+err.Error())
		}
	}
	last := &chain[0]
	p := &Point{Header: last.header(), State: from, Pos: pos, link: last.link, sum: last.sum, size: last.size}
	if pos == l.view.Len-1 && p.head() != l.view.Head {
		return nil, corrupt(pos, "it is not the head that the session names")
	}
	return p, nil
}

// chain returns the records to replay, newest first, and the state to start from.
func (l *Log) chain(ctx context.Context, pos int, known *Point) ([]record, state.State, error) {
	rec, err := l.record(ctx, pos, pos)
	chain := []record{rec}
	for err == nil && rec.back > 0 {
		floor := pos - rec.reach
		pos -= rec.back
		if known != nil && known.Pos == pos && known.sum == rec.fromSum {
			return chain, known.State, nil
		}
		if known != nil && known.Pos < pos {
			floor = max(floor, known.Pos+1)
		}
		want := rec.fromSum
		if rec, err = l.record(ctx, pos, floor); err == nil && rec.sum != want {
			err = corrupt(pos, "it is not the record that its successor was made from")
		}
		chain = append(chain, rec)
	}
	return chain, state.State{}, err
}

// record returns the record at pos. If it must read, it reads back to floor.
func (l *Log) record(ctx context.Context, pos, floor int) (record, error) {
	if pos < l.pageStart || pos >= l.pageStart+len(l.page) {
		if err := l.scan(ctx, floor, pos+1); err != nil {
			return record{}, err
		}
	}
	return decode(l.page[pos-l.pageStart], pos)
}

func (l *Log) scan(ctx context.Context, from, to int) error {
	page, err := l.store.Scan(ctx, l.key, from, to)
	if err != nil {
		return err
	}
	if len(page) != to-from {
		return fmt.Errorf("%w: records %d to %d", store.ErrDataMissing, from, to-1)
	}
	l.page, l.pageStart, l.scanned = page, from, true
	return nil
}

// Header reads the header at a position, without the state.
func (l *Log) Header(ctx context.Context, pos int) (Header, error) {
	rec, err := l.record(ctx, pos, pos)
	return rec.header(), err
}

// Headers returns every record's header, in commit order. A detached run that
// has settled appears twice.
func (l *Log) Headers(ctx context.Context) ([]Header, error) {
	var headers []Header
	if err := l.backward(ctx, func(rec *record) { headers = append(headers, rec.header()) }); err != nil {
		return nil, err
	}
	slices.Reverse(headers)
	return headers, nil
}

// backward visits every record, newest first: only a record knows how much may be read before it.
func (l *Log) backward(ctx context.Context, visit func(*record)) error {
	for pos, floor := l.view.Len-1, l.view.Len-1; pos >= 0; pos-- {
		rec, err := l.record(ctx, pos, floor)
		if err != nil {
			return err
		}
		visit(&rec)
		if floor = pos - 1; rec.back > 0 && rec.back <= pageGap {
			floor = pos - rec.reach
		}
	}
	return nil
}
