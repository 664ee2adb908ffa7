package chat_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestStreamAndResponse(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := sample.Define(st, func(ctx context.Context, s *session, _ string) (*result, error) {
			parts := []*ai.Part{ai.NewReasoningPart("hm", nil), ai.NewTextPart("hi")}
			err := s.SendModelChunk(ctx, &ai.ModelResponseChunk{Content: parts})
			for _, version := range []string{"v1", "v2"} {
				s.AddArtifacts(&sessionrunner.Artifact{Name: "file", Parts: []*ai.Part{ai.NewTextPart(version)}})
				s.UpdateCustom(func(n notes) notes { n.Count++; return n })
			}
			s.AddMessages(ai.NewModelMessage(append(parts, ai.NewMediaPart("image/png", "data:,"))...))
			return nil, err
		}).Chat()
		sample.Send(t, c, "a")
		var chunks []*chat.Chunk[notes]
		for chunk, err := range c.SendStream(t.Context(), "b") {
			require.NoError(t, err)
			chunks = append(chunks, chunk)
		}
		require.Len(t, chunks, 6)
		assert.Equal(t, "hi", chunks[0].Text())
		assert.Equal(t, "hm", chunks[0].Reasoning())
		assert.Equal(t, "v1", chunks[1].Artifact.Parts[0].Text)
		assert.Equal(t, &notes{Count: 3}, chunks[2].State)
		assert.Equal(t, &notes{Count: 4}, chunks[4].State)
		reply := chunks[5].Response
		assert.Equal(t, "hi", reply.Text())
		assert.Equal(t, "hm", reply.Reasoning())
		assert.Len(t, reply.Media(), 1)
		assert.Equal(t, []*sessionrunner.Artifact{chunks[3].Artifact}, reply.Artifacts)
		assert.Equal(t, c.SessionID(), reply.SessionID)
		assert.Equal(t, c.SnapshotID(), reply.SnapshotID)
	})
}

func TestResponseData(t *testing.T) {
	const big = 9007199254740993
	for name, part := range map[string]*ai.Part{
		"text":   ai.NewTextPart(`{"N":9007199254740993}`),
		"fenced": ai.NewTextPart("```json\n{\"N\":9007199254740993}\n```"),
		"data":   {Kind: ai.PartData, Data: map[string]any{"N": int64(big)}},
	} {
		var got struct{ N int64 }
		reply := chat.Response[any]{Message: ai.NewModelMessage(part)}
		require.NoError(t, reply.Data(&got), name)
		assert.Equal(t, int64(big), got.N, name)
	}
}

func TestNilResponseAndChunk(t *testing.T) {
	var reply *chat.Response[notes]
	var chunk *chat.Chunk[notes]
	assert.Empty(t, reply.Text()+reply.Reasoning()+chunk.Text()+chunk.Reasoning())
	assert.Empty(t, reply.Media())
	assert.Empty(t, reply.Interrupts())
	require.Error(t, reply.Data(new(any)))
}

func TestConcurrentSendsLoseNothing(t *testing.T) {
	race := func(t *testing.T, c *chat.Chat[notes], want int) {
		var senders sync.WaitGroup
		for i := range 20 {
			senders.Go(func() {
				reply, err := c.Send(t.Context(), fmt.Sprint(i))
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprint("re:", i), reply.Text())
			})
		}
		senders.Wait()
		assert.Equal(t, want, sample.Snapshot(t, c).State.Count)
		assert.Len(t, sample.History(t, c), 2*want)
	}
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		agent := sample.Define(st, sample.Echo)
		c := agent.Chat()
		race(t, c, 20)
		if st != nil {
			race(t, c, 40)
			race(t, agent.Chat(chat.WithSnapshotID(sample.Snapshot(t, c).ID)), 60)
		}
	})
}

func TestBadInputChangesNothing(t *testing.T) {
	sample.BothModes(t, func(t *testing.T, st store.Store) {
		c := sample.Define(st, sample.Echo).Chat()
		first := sample.Send(t, c, "a")
		for _, in := range []*input{
			nil,
			{Message: &ai.Message{}},
			{Message: ai.NewUserMessage(nil)},
			{Message: ai.NewModelTextMessage("x")},
			{Message: ai.NewUserMessage(ai.NewToolRequestPart(&ai.ToolRequest{Name: "x"}))},
			{Resume: &sessionrunner.ToolResume{Respond: []*ai.Part{nil}}},
		} {
			_, err := c.SendInput(t.Context(), in)
			require.ErrorIs(t, err, chat.ErrInvalidInput)
		}
		assert.Equal(t, first.SnapshotID, sample.Snapshot(t, c).ID)
		assert.Equal(t, []string{"a", "re:a"}, sample.History(t, c))
	})
}

func TestBadChats(t *testing.T) {
	stored, held := sample.Define(memstore.New(), sample.Echo), sample.Define(nil, sample.Echo)
	own, foreign := sample.Send(t, stored.Chat(), "a"), sample.Send(t, sample.Define(memstore.New(), sample.Echo).Chat(), "a")
	sample.Send(t, stored.Chat(chat.WithSessionID(strings.Repeat("é", 128))), "a")
	for want, chats := range map[error][]*chat.Chat[notes]{
		chat.ErrInvalidID: {
			stored.Chat(chat.WithSessionID("")), stored.Chat(chat.WithSessionID("\xff")), stored.Chat(chat.WithSnapshotID("")),
			stored.Chat(chat.WithSessionID(strings.Repeat("a", 257))),
			stored.Chat(chat.WithSessionID("other"), chat.WithSnapshotID(own.SnapshotID)),
		},
		chat.ErrNotFound: {stored.Chat(chat.WithSnapshotID("nope")), stored.Chat(chat.WithSnapshotID(foreign.SnapshotID))},
		chat.ErrNoStore:  {held.Chat(chat.WithSessionID("s")), held.Chat(chat.WithSnapshotID(own.SnapshotID))},
		chat.ErrInvalidInput: {
			stored.Chat(nil), chat.New[notes](nil), chat.New[notes]((*runtime.Agent[notes])(nil)),
			held.Chat(chat.WithSaved(nil)), held.Chat(chat.WithSaved([]byte(`{}`))),
			held.Chat(chat.WithSaved([]byte(`{"version":1,"state":7}`))),
			held.Chat(chat.WithSaved([]byte(`{"version":1,"state":{"messages":[null]}}`))),
		},
		store.ErrNewerFormat: {held.Chat(chat.WithSaved([]byte(`{"version":2,"more":1}`)))},
	} {
		for i, c := range chats {
			_, err := c.Send(t.Context(), "a")
			require.ErrorIs(t, err, want, "send %d", i)
			_, err = c.Snapshot(t.Context())
			require.ErrorIs(t, err, want, "read %d", i)
		}
	}
}
