package admin_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// populate makes three sessions for each of two agents and three owners, and returns them newest first.
func populate(t *testing.T, st store.Store) (refs []admin.Ref) {
	for _, agent := range []string{"a", "b"} {
		for _, owner := range []string{"", "u1", "u1:{x}"} {
			var opts []runtime.Option
			if owner != "" {
				opts = append(opts, runtime.WithOwner(func(context.Context) (string, error) { return owner, nil }))
			}
			c := startNamed(t, agent, st, opts...)
			for i := range 3 {
				r := admin.Ref{Agent: agent, Owner: owner, ID: fmt.Sprint("s", i)}
				_, err := c.Chat(chat.WithSessionID(r.ID)).Send(t.Context(), "hello")
				require.NoError(t, err)
				refs = append(refs, r)
			}
		}
	}
	slices.Reverse(refs)
	return refs
}

func without(refs []admin.Ref, drop func(admin.Ref) bool) []admin.Ref {
	return slices.DeleteFunc(slices.Clone(refs), drop)
}

func TestSessionsComeInPagesNewestFirst(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		all := populate(t, st)
		for _, limit := range []int{0, 1, 4, 18} {
			assert.Equal(t, all, listed(t, st, admin.Query{Limit: limit}))
		}
		assert.Equal(t, all[:9], listed(t, st, admin.Query{Agent: "b", Limit: 2}))
		for _, owner := range []string{"", "u1"} {
			assert.Equal(t, without(all, func(r admin.Ref) bool { return r.Owner != owner }), listed(t, st, admin.Query{Owner: &owner, Limit: 2}))
		}
		_, _, err := admin.New(st).Sessions(t.Context(), admin.Query{Limit: -1})
		assert.ErrorIs(t, err, chat.ErrInvalidInput)

		moved := memstore.New()
		mustLoad(t, moved, exported(t, st, all...))
		assert.ElementsMatch(t, all, listed(t, moved, admin.Query{}))
	})
}

func TestSnapshotShowsSlotsAndErrors(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		c, a := startClerk(t, st), admin.New(st)
		first := c.say("note secret")
		_, err := c.session().Send(t.Context(), "fail today")
		require.Error(t, err)

		head, err := a.Snapshot(t.Context(), ref, "")
		require.NoError(t, err)
		assert.Equal(t, first.SnapshotID, head.ParentID)
		assert.JSONEq(t, `["secret"]`, string(head.Slots["notes"]))
		assert.ErrorContains(t, head.Err, "no ink: today")
		_, err = a.Snapshot(t.Context(), ref, "nonsense")
		assert.ErrorIs(t, err, chat.ErrNotFound)

		s, err := a.Session(t.Context(), ref)
		require.NoError(t, err)
		assert.Equal(t, &admin.Session{Ref: ref, UpdatedAt: head.UpdatedAt, Records: 2}, s)
	})
}

func TestDeleteEndsARunningTurnAndLeavesNothing(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		c, a := startClerk(t, st), admin.New(st)
		old := c.say("old")
		finish := c.hold()
		s, err := a.Session(t.Context(), ref)
		require.NoError(t, err)
		assert.True(t, s.Busy)

		require.NoError(t, a.Delete(t.Context(), ref))
		assert.Error(t, finish())
		assert.Empty(t, listed(t, st, admin.Query{}))
		assert.ErrorIs(t, a.Delete(t.Context(), ref), chat.ErrNotFound)
		_, err = a.Verify(t.Context(), ref)
		assert.ErrorIs(t, err, chat.ErrNotFound)

		c.say("new")
		assert.Equal(t, []string{"new"}, c.heard())
		_, err = a.Snapshot(t.Context(), ref, old.SnapshotID)
		assert.ErrorIs(t, err, chat.ErrNotFound)
	})
}

func TestDeleteOwnerSparesTheOthers(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		all, a := populate(t, st), admin.New(st)
		var seen []admin.Ref
		deleted, err := a.DeleteOwner(t.Context(), "a", "u1", admin.WithProgress(func(r admin.Ref) { seen = append(seen, r) }))
		require.NoError(t, err)
		assert.Equal(t, seen, deleted)
		assert.ElementsMatch(t, without(all, func(r admin.Ref) bool { return r.Agent != "a" || r.Owner != "u1" }), seen)

		deleted, err = a.DeleteOwner(t.Context(), "", "u1")
		require.NoError(t, err)
		assert.Len(t, deleted, 3)
		assert.Equal(t, without(all, func(r admin.Ref) bool { return r.Owner == "u1" }), listed(t, st, admin.Query{}))
	})
}

func TestDeleteOwnerGoesPastOnePage(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		c := startClerk(t, st)
		for range 120 {
			_, err := c.Chat().Send(t.Context(), "hello")
			require.NoError(t, err)
		}
		deleted, err := admin.New(st).DeleteOwner(t.Context(), "", "")
		require.NoError(t, err)
		assert.Len(t, deleted, 120)
		assert.Empty(t, listed(t, st, admin.Query{}))
	})
}

// skipping gives an empty first page, as Redis does if the only session commits just then.
type skipping struct {
	store.Catalog
	skipped bool
}

func (s *skipping) Sessions(ctx context.Context, q store.SessionQuery) ([]store.Session, string, error) {
	if !s.skipped {
		s.skipped = true
		return nil, "", nil
	}
	return s.Catalog.Sessions(ctx, q)
}

func TestDeleteOwnerFindsASessionThatAPageSkips(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	startClerk(t, st).say("hello")
	deleted, err := admin.New(&skipping{Catalog: st}).DeleteOwner(t.Context(), "", "")
	require.NoError(t, err)
	assert.Equal(t, []admin.Ref{ref}, deleted)
}
