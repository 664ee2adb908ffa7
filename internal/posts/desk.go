package posts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/internal/draft"
	"github.com/turnloop-go/turnloop/internal/state"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
)

// notePrefix starts the names of the slots that hold notes.
const notePrefix = "!post/"

// note is one thing that a turn did to its session's posts. Until the commit it is a
// slot of the draft, so it is rolled back, or replayed, with the turn's other writes.
type note struct {
	Seq    int    `json:"seq"`
	Remove string `json:"remove,omitempty"` // The ID of a post that was cancelled, replaced or taken up.
	Steer  bool   `json:"steer,omitempty"`  // It was taken up.

	// The rest is a new post, if it has an ID.
	ID      string    `json:"id,omitempty"`
	Name    string    `json:"name,omitempty"`
	Label   string    `json:"label,omitempty"`
	Value   string    `json:"value,omitempty"`
	Due     time.Time `json:"due,omitzero"`
	Receipt string    `json:"receipt,omitempty"` // The value of its receipt, if it has a key.
}

func (n note) post() store.Post {
	return store.Post{ID: n.ID, Name: n.Name, Label: n.Label, Value: n.Value, Delay: time.Until(n.Due)}
}

// notesOf returns a state's notes in the order in which they were made.
func notesOf(s state.State) (notes []note) {
	for name, slot := range s.Slots {
		var n note
		if strings.HasPrefix(name, notePrefix) && json.Unmarshal([]byte(slot), &n) == nil {
			notes = append(notes, n)
		}
	}
	slices.SortFunc(notes, func(a, b note) int { return cmp.Or(a.Seq-b.Seq, a.Due.Compare(b.Due)) })
	return notes
}

// Commit makes a change under a session's lease.
type Commit func(context.Context, store.Change) error

// Desk is what one turn does with its session's posts. It is safe for concurrent
// use, and its exported fields never change.
type Desk struct {
	Office *Office
	Key    store.Key
	Draft  *draft.Draft
	Commit Commit
	Job    *Job // Nil unless the turn is a post's.
	// Report passes on the result of each call to the store, so that the turn learns of an outage.
	Report func(error) error

	mu sync.Mutex // Makes reading the posts and writing a note one step.
}

var _ draft.Desk = (*Desk)(nil)

// Current implements draft.Desk.
func (d *Desk) Current() *wire.Post {
	if d.Job == nil {
		return nil
	}
	post := d.Job.Post
	post.Message = nil
	return &post
}

// pending returns the posts that would wait if the turn committed now, deadlines left out.
func (d *Desk) pending(ctx context.Context) ([]entry, error) {
	entries, err := d.Office.entries(ctx, d.Key)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Source == wire.FromDeadline || d.Job != nil && e.ID == d.Job.ID })
	for _, n := range notesOf(d.Draft.State()) {
		if entries = slices.DeleteFunc(entries, func(e entry) bool { return e.ID == n.Remove }); n.ID != "" {
			added := entryOf(n.post())
			added.unsaved = true
			entries = append(entries, added)
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(max(a.Delay, 0), max(b.Delay, 0)) })
	return entries, d.Report(err)
}

func (d *Desk) write(ctx context.Context, n note) error {
	n.Seq = len(notesOf(d.Draft.State()))
	return d.Draft.ViewIn(ctx).SetOwnSlot(notePrefix+strconv.Itoa(n.Seq)+"/"+n.Remove+n.ID, encode(n))
}

// Post implements draft.Desk.
func (d *Desk) Post(ctx context.Context, req *wire.PostRequest) (string, error) {
	req.SessionID = d.Draft.SessionID
	post, receipt, err := d.Office.prepare(req, wire.FromAgent)
	if err != nil {
		return "", err
	}
	n := note{ID: post.ID, Name: post.Name, Label: post.Label, Value: post.Value, Due: time.Now().Add(post.Delay)}
	d.mu.Lock()
	defer d.mu.Unlock()
	if req.Key != "" {
		switch earlier, err := d.receipt(ctx, post.ID); {
		case err != nil:
			return "", err
		case earlier == receipt.Value:
			return post.ID, nil
		case earlier != "":
			return "", keyReused(req.Key)
		}
		n.Receipt = receipt.Value
	}
	entries, err := d.pending(ctx)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == post.Name }); post.Name != "" && i >= 0 {
		n.Remove = entries[i].ID
	} else if len(entries) >= d.Office.Waiting {
		return "", d.Office.tooMany()
	}
	if err := d.write(ctx, n); err != nil {
		return "", err
	}
	return post.ID, nil
}

// receipt returns what is remembered of a keyed post, by this turn or by the store.
func (d *Desk) receipt(ctx context.Context, id string) (string, error) {
	for _, n := range notesOf(d.Draft.State()) {
		if n.ID == id {
			return n.Receipt, nil
		}
	}
	marks, err := d.Office.Ledger.Marks(ctx, d.Key, receiptPrefix+id)
	if err != nil {
		return "", d.Report(err)
	}
	return marks[0], nil
}

// List implements draft.Desk.
func (d *Desk) List(ctx context.Context) ([]wire.Post, error) {
	entries, err := d.pending(ctx)
	if err != nil {
		return nil, err
	}
	posts, err := d.Office.describe(ctx, d.Key, entries)
	return posts, d.Report(err)
}

// Cancel implements draft.Desk.
func (d *Desk) Cancel(ctx context.Context, idOrName string) (bool, error) {
	if err := wire.CheckID("post's ID or name", idOrName); err != nil {
		return false, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	entries, err := d.pending(ctx)
	i := find(entries, idOrName, false)
	if err != nil || i < 0 {
		return false, err
	}
	err = d.write(ctx, note{Remove: entries[i].ID})
	return err == nil, err
}

// Steer implements draft.Desk.
func (d *Desk) Steer(ctx context.Context) (messages []*ai.Message, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	entries, err := d.pending(ctx)
	// One that has had a turn of its own may be in the history already.
	entries = slices.DeleteFunc(entries, func(e entry) bool { return !e.Steer || !e.isDue() || e.Tries > 0 || e.unsaved })
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	posts, err := d.Office.describe(ctx, d.Key, entries)
	if err != nil {
		return nil, d.Report(err)
	}
	var change store.Change
	for _, e := range entries {
		e.Taken = true
		change.Posts.Update = append(change.Posts.Update, e.update())
	}
	if err := d.Commit(ctx, change); errors.Is(err, store.ErrConflict) {
		return nil, nil // One was just cancelled. The rest wait for the next round.
	} else if err != nil {
		return nil, d.Report(err)
	}
	for _, post := range posts {
		if err := d.write(ctx, note{Remove: post.ID, Steer: true}); err != nil {
			return nil, err
		}
		stamp(post.Message, &post)
		messages = append(messages, post.Message)
	}
	return messages, nil
}
