package runtime_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestFinishReasons(t *testing.T) {
	type row struct {
		name   string
		result *result
		err    error
		want   sessionrunner.FinishReason
		status chat.Status // Empty if the turn rolls back.
	}
	rows := []row{
		{"nothing", nil, nil, "stop", chat.StatusCompleted},
		{"no reason", &result{}, nil, "stop", chat.StatusCompleted},
		{"failed", &result{FinishReason: "failed"}, nil, "failed", chat.StatusFailed},
		{"aborted", &result{FinishReason: "aborted"}, nil, "aborted", chat.StatusAborted},
		{"a made-up reason", &result{FinishReason: "tired"}, nil, "other", chat.StatusCompleted},
		{"detached", &result{FinishReason: "detached"}, nil, "other", chat.StatusCompleted},
		{"interrupted and an error", &result{FinishReason: "interrupted"}, sample.ErrBoom, "interrupted", chat.StatusCompleted},
		{"a result and an error", &result{FinishReason: "stop"}, sample.ErrBoom, "failed", chat.StatusFailed},
		{"only an error", nil, sample.ErrBoom, "failed", ""},
		{"panic", nil, sample.ErrBoom, "failed", ""},
	}
	for _, reason := range []sessionrunner.FinishReason{"stop", "length", "blocked", "interrupted", "other", "unknown"} {
		rows = append(rows, row{string(reason), &result{FinishReason: reason}, nil, reason, chat.StatusCompleted})
	}
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			sample.BothModes(t, func(t *testing.T, st store.Store) {
				c := sample.Define(st, func(ctx context.Context, s *session, text string) (*result, error) {
					if _, err := sample.Echo(ctx, s, text); text != "b" {
						return nil, err
					}
					if r.name == "panic" {
						panic(r.err)
					}
					return r.result, r.err
				}).Chat()
				first := sample.Send(t, c, "a")
				reply, err := c.Send(t.Context(), "b")
				require.NotNil(t, reply)
				assert.Equal(t, r.want, reply.FinishReason)
				if r.status == chat.StatusCompleted {
					require.NoError(t, err)
				} else {
					var failed *chat.TurnError
					require.ErrorAs(t, err, &failed)
					assert.Equal(t, first.SessionID, failed.SessionID)
					assert.Equal(t, reply.SnapshotID, failed.SnapshotID)
					assert.Equal(t, r.want == "failed", errors.Is(err, chat.ErrFailed))
					assert.Equal(t, r.want == "aborted", errors.Is(err, chat.ErrAborted))
					assert.Equal(t, r.err != nil, errors.Is(err, sample.ErrBoom))
				}

				head, want := sample.Snapshot(t, c), []string{"a", "re:a", "b", "re:b"}
				if r.status == "" {
					want = want[:2]
					assert.Equal(t, first.SnapshotID, head.ID)
				} else if st != nil {
					assert.Equal(t, r.status, head.Status)
					assert.Equal(t, r.want, head.FinishReason)
					assert.Equal(t, first.SnapshotID, head.ParentID)
				}
				assert.Equal(t, reply.SnapshotID, head.ID)
				assert.Equal(t, want, sample.Texts(head.Messages))
				state, err := reply.State(t.Context())
				require.NoError(t, err)
				assert.Equal(t, len(want)/2, state.Count)

				sample.Send(t, c, "")
				assert.Equal(t, append(want, "re:"), sample.History(t, c))
			})
		})
	}
}

func TestFirstTurnRollsBackToAnEmptySnapshot(t *testing.T) {
	agent := sample.Define(memstore.New(), sample.Echo)
	reply, err := agent.Chat().Send(t.Context(), "fail")
	require.ErrorIs(t, err, sample.ErrBoom)

	c := agent.Chat(chat.WithSnapshotID(reply.SnapshotID))
	empty := sample.Snapshot(t, c)
	assert.Equal(t, chat.StatusFailed, empty.Status)
	require.ErrorContains(t, empty.Err, "boom")
	assert.Empty(t, empty.Messages)
	assert.Zero(t, empty.State)
	assert.Equal(t, reply.SessionID, sample.Send(t, c, "a").SessionID)
	assert.Equal(t, empty.ID, sample.Snapshot(t, c).ParentID)
}

func TestStoppedTurn(t *testing.T) {
	for name, partial := range map[string]*result{"kept": {}, "rolled back": nil} {
		for _, how := range []string{"cancel", "break", "timeout"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				sample.BothModes(t, func(t *testing.T, st store.Store) {
					synctest.Test(t, func(t *testing.T) {
						if st != nil {
							st = memstore.New() // Its timers must belong to the bubble.
						}
						c := sample.Define(st, func(ctx context.Context, s *session, text string) (*result, error) {
							if _, err := sample.Echo(ctx, s, text); text != "slow" {
								return nil, err
							}
							<-ctx.Done()
							return partial, ctx.Err()
						}, runtime.WithTurnTimeout(time.Minute)).Chat()
						sample.Send(t, c, "a")

						ctx, cancel := context.WithCancel(t.Context())
						defer cancel()
						var err error
						for _, err = range c.SendStream(ctx, "slow") {
							if how == "break" {
								break
							} else if how == "cancel" {
								cancel()
							}
						}
						wantStatus := chat.StatusAborted
						switch how {
						case "cancel":
							require.ErrorIs(t, err, chat.ErrAborted)
							require.ErrorIs(t, err, context.Canceled)
						case "timeout":
							wantStatus = chat.StatusFailed
							require.ErrorIs(t, err, chat.ErrFailed)
							require.ErrorIs(t, err, chat.ErrTurnTimeout)
						}
						want := []string{"a", "re:a"}
						if partial != nil {
							want = append(want, "slow", "re:slow")
							if st != nil {
								assert.Equal(t, wantStatus, sample.Snapshot(t, c).Status)
							}
						}
						sample.Send(t, c, "b")
						assert.Equal(t, append(want, "b", "re:b"), sample.History(t, c))
					})
				})
			})
		}
	}
}

func TestHandlerThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wake := make(chan struct{})
		c := sample.Define(memstore.New(), func(ctx context.Context, s *session, text string) (*result, error) {
			if text == "deaf" {
				<-wake
			}
			return sample.Echo(ctx, s, text)
		}, runtime.WithTurnTimeout(time.Minute)).Chat()

		_, err := c.Send(t.Context(), "deaf")
		require.ErrorIs(t, err, chat.ErrTurnTimeout)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = c.Send(ctx, "deaf")
		require.ErrorIs(t, err, chat.ErrAborted)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		sample.Send(t, c, "a")
		close(wake)
		synctest.Wait()
		assert.Equal(t, []string{"a", "re:a"}, sample.History(t, c))
	})
}

type readOnlyStore struct{ store.Store }

func (s readOnlyStore) Commit(ctx context.Context, key store.Key, change store.Change) error {
	if len(change.Records) > 0 {
		return store.ErrRefused
	}
	return s.Store.Commit(ctx, key, change)
}

func TestFailedCommitFailsTheTurn(t *testing.T) {
	st := memstore.New()
	c := sample.Define(st, sample.Echo).Chat()
	first := sample.Send(t, c, "a")
	reply, err := sample.Define(readOnlyStore{st}, sample.Echo).Chat(chat.WithSessionID(first.SessionID)).Send(t.Context(), "lost")
	require.ErrorIs(t, err, chat.ErrFailed)
	require.ErrorIs(t, err, store.ErrRefused)
	assert.Equal(t, first.SnapshotID, reply.SnapshotID)
	assert.Empty(t, reply.Text())
	sample.Send(t, c, "b")
	assert.Equal(t, []string{"a", "re:a", "b", "re:b"}, sample.History(t, c))
}
