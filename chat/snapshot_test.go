package chat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestBranching(t *testing.T) {
	agent := define(memstore.New(), echo)
	trunk := agent.Chat(chat.WithSessionID("s"))
	assert.Empty(t, history(t, trunk))
	a, b := send(t, trunk, "a"), send(t, trunk, "b")
	branch := agent.Chat(chat.WithSnapshotID(a.SnapshotID))
	c := send(t, branch, "c")
	d := send(t, trunk, "d") // It follows the head, which is now on the branch.
	e := send(t, branch, "e")

	infos, err := agent.Chat(chat.WithSnapshotID(b.SnapshotID)).Snapshots(t.Context())
	require.NoError(t, err)
	var links [][2]string
	for _, info := range infos {
		links = append(links, [2]string{info.ParentID, info.ID})
	}
	assert.Equal(t, [][2]string{
		{"", a.SnapshotID}, {a.SnapshotID, b.SnapshotID}, {a.SnapshotID, c.SnapshotID}, {c.SnapshotID, d.SnapshotID}, {c.SnapshotID, e.SnapshotID},
	}, links)
	assert.Equal(t, strings.Fields("a re:a c re:c e re:e"), history(t, trunk))
	assert.Equal(t, strings.Fields("a re:a b re:b"), history(t, agent.Chat(chat.WithSnapshotID(b.SnapshotID))))
}

func TestSaveAndRestore(t *testing.T) {
	bothModes(t, func(t *testing.T, st store.Store) {
		c := define(st, echo).Chat()
		for _, text := range []string{"a", "b", "c"} {
			saved, err := c.Save()
			require.NoError(t, err)
			restored := define(st, echo).Chat(chat.WithSaved(saved))
			assert.Equal(t, c.SessionID(), restored.SessionID())
			c = restored
			send(t, c, text)
		}
		assert.Equal(t, strings.Fields("a re:a b re:b c re:c"), history(t, c))
		assert.Equal(t, 3, snapshot(t, c).State.Count)
	})
}
