package chat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestBranching(t *testing.T) {
	agent := sample.Define(memstore.New(), sample.Echo)
	trunk := agent.Chat(chat.WithSessionID("s"))
	assert.Empty(t, sample.History(t, trunk))
	a, b := sample.Send(t, trunk, "a"), sample.Send(t, trunk, "b")
	branch := agent.Chat(chat.WithSnapshotID(a.SnapshotID))
	c := sample.Send(t, branch, "c")
	d := sample.Send(t, trunk, "d") // It follows the head, which is now on the branch.
	e := sample.Send(t, branch, "e")

	infos, err := agent.Chat(chat.WithSnapshotID(b.SnapshotID)).Snapshots(t.Context())
	require.NoError(t, err)
	var links [][2]string
	for _, info := range infos {
		links = append(links, [2]string{info.ParentID, info.ID})
	}
	assert.Equal(t, [][2]string{
		{"", a.SnapshotID}, {a.SnapshotID, b.SnapshotID}, {a.SnapshotID, c.SnapshotID}, {c.SnapshotID, d.SnapshotID}, {c.SnapshotID, e.SnapshotID},
	}, links)
	assert.Equal(t, strings.Fields("a re:a c re:c e re:e"), sample.History(t, trunk))
	assert.Equal(t, strings.Fields("a re:a b re:b"), sample.History(t, agent.Chat(chat.WithSnapshotID(b.SnapshotID))))
}

func TestSaveAndRestore(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := sample.Define(st, sample.Echo).Chat()
		for _, text := range []string{"a", "b", "c"} {
			saved, err := c.Save()
			require.NoError(t, err)
			restored := sample.Define(st, sample.Echo).Chat(chat.WithSaved(saved))
			assert.Equal(t, c.SessionID(), restored.SessionID())
			c = restored
			sample.Send(t, c, text)
		}
		assert.Equal(t, strings.Fields("a re:a b re:b c re:c"), sample.History(t, c))
		assert.Equal(t, 3, sample.Snapshot(t, c).State.Count)
	})
}
