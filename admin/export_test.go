package admin_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// fill gives the session some of everything, and returns two interrupted replies.
func fill(c *clerk) (answered, open *chat.Response[ledger]) {
	t, ctx := c.t, c.t.Context()
	fork := c.say("enter <one>", "note a", "parts all", "draft "+strings.Repeat("日本語 text ", 80), "draft more")
	_, err := c.session().Send(ctx, "fail today")
	require.ErrorIs(t, err, chat.ErrFailed)
	answered = c.say("ask 1")
	_, err = c.session().SendInput(ctx, answered.Interrupts()[0].Respond("yes"))
	require.NoError(t, err)

	task, err := c.session().Detach(ctx, "enter detached")
	require.NoError(t, err)
	_, err = task.Wait(ctx)
	require.NoError(t, err)
	task, err = c.session().Detach(ctx, "hold")
	require.NoError(t, err)
	c.awaitHeld()
	_, err = task.Abort(ctx)
	require.NoError(t, err)

	open, err = c.at(fork.SnapshotID).Send(ctx, "ask 2")
	require.NoError(t, err)
	return answered, open
}

func TestSessionMovesBetweenAnyTwoBackends(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, from store.Catalog) {
		answered, open := fill(startClerk(t, from))
		file, want := exported(t, from, ref), everySnapshot(t, from)
		assert.Contains(t, file, `"Total":9007199254740993`)
		assert.Contains(t, file, `"cents":9007199254740993`)

		eachBackend(t, func(t *testing.T, to store.Catalog) {
			written, err := load(t, to, file)
			require.NoError(t, err)
			assert.Equal(t, []admin.Ref{ref}, written)
			assert.Equal(t, written, listed(t, to, admin.Query{}))
			assert.Equal(t, want, everySnapshot(t, to))
			assert.Equal(t, file, exported(t, to, ref))

			c := startClerk(t, to)
			reply, err := c.session().SendInput(t.Context(), open.Interrupts()[0].Respond("yes"))
			require.NoError(t, err)
			assert.Equal(t, "paid", reply.Text())
			for _, paused := range []*chat.Response[ledger]{answered, open} {
				_, err = c.at(paused.SnapshotID).SendInput(t.Context(), paused.Interrupts()[0].Respond("again"))
				assert.ErrorIs(t, err, chat.ErrAnswered)
			}
		})
	})
}

func TestRandomSessionsSurviveAMove(t *testing.T) {
	t.Parallel()
	verbs := []string{"say", "enter", "enter", "note", "draft", "draft", "parts", "window", "clear", "fail", "ask"}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng, from, ctx := rand.New(rand.NewPCG(seed, 1)), memstore.New(), t.Context()
			c := startClerk(t, from)
			ids := []string{c.say("hello").SnapshotID}
			for range 60 {
				conversation := c.session()
				if rng.IntN(5) == 0 {
					conversation = c.at(ids[rng.IntN(len(ids))])
				}
				text := verbs[rng.IntN(len(verbs))] + " "
				for range rng.IntN(200) {
					text += []string{"é", "è", "日", "旦", "😀", "😁", `"`, "<", "\n", "a"}[rng.IntN(10)]
				}
				if rng.IntN(8) == 0 {
					task, err := conversation.Detach(ctx, text)
					require.NoError(t, err)
					settled, _ := task.Wait(ctx)
					require.NotNil(t, settled)
					ids = append(ids, settled.ID)
					continue
				}
				reply, err := conversation.Send(ctx, text)
				if errors.Is(err, chat.ErrFailed) && strings.HasPrefix(text, "fail") {
					continue
				}
				require.NoError(t, err)
				ids = append(ids, reply.SnapshotID)
				if strings.HasPrefix(text, "ask") && rng.IntN(2) == 0 {
					_, err := conversation.SendInput(ctx, reply.Interrupts()[0].Respond(pastFloat))
					require.NoError(t, err)
				}
			}
			file, to := exported(t, from, ref), memstore.New()
			mustLoad(t, to, file)
			require.Equal(t, file, exported(t, to, ref))
			require.Equal(t, everySnapshot(t, from), everySnapshot(t, to))
		})
	}
}

func TestExportGrowsLinearly(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"say", "window", "enter", "note", "draft"} {
		t.Run(verb, func(t *testing.T) {
			st := memstore.New()
			c := startClerk(t, st)
			var sizes []int
			for i := range 180 {
				if c.say(fmt.Sprintf("%s %d %s", verb, i, strings.Repeat("word ", 8))); i%60 == 59 {
					sizes = append(sizes, len(exported(t, st, ref)))
				}
			}
			assert.InEpsilon(t, sizes[1]-sizes[0], sizes[2]-sizes[1], 0.05, "%v", sizes)
		})
	}
}

func TestLongSessionIsReadInPages(t *testing.T) {
	t.Parallel()
	from := memstore.New()
	c := startClerk(t, from)
	for i := range 1100 {
		c.say(fmt.Sprint("window ", i))
	}
	calls := 0
	file := exported(t, hooked{from, func(string) error { calls++; return nil }}, ref)
	assert.Less(t, calls, 100)
	eachBackend(t, func(t *testing.T, to store.Catalog) {
		mustLoad(t, to, file)
		n, err := admin.New(to).Verify(t.Context(), ref)
		require.NoError(t, err)
		assert.Equal(t, 1100, n)
		assert.Equal(t, c.heard(), startClerk(t, to).heard())
	})
}

func TestRunningDetachedRunArrivesExpired(t *testing.T) {
	t.Parallel()
	for _, before := range [][]string{nil, {"enter one"}} {
		eachBackend(t, func(t *testing.T, from store.Catalog) {
			c := startClerk(t, from, runtime.WithTakeover(1))
			c.say(before...)
			task, err := c.session().Detach(t.Context(), "hold")
			require.NoError(t, err)
			c.awaitHeld()
			to := memstore.New()
			mustLoad(t, to, exported(t, from, ref))
			assert.Len(t, everySnapshot(t, from), len(before)+1)

			close(c.release)
			settled, err := task.Wait(t.Context())
			require.NoError(t, err)
			assert.EqualValues(t, "completed", settled.Status)

			head := everySnapshot(t, to)[len(before)]
			assert.Equal(t, settled.ID, head.ID)
			assert.EqualValues(t, "expired", head.Status)
			moved := startClerk(t, to, runtime.WithTakeover(1))
			moved.say("next")
			assert.Equal(t, append(before, "next"), moved.heard())
			mustLoad(t, memstore.New(), exported(t, to, ref))
		})
	}
}

func TestExportIsOfOneInstant(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		c := startClerk(t, st)
		c.say("one", "two", "ask 1")
		want, calls := exported(t, st, ref), 0
		busy := hooked{st, func(string) error {
			if calls++; calls > 1 {
				c.say("meanwhile")
			}
			return nil
		}}
		assert.Equal(t, want, exported(t, busy, ref))
		assert.Greater(t, calls, 2)
	})
}

func TestSessionDeletedMidwayIsAnError(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, st store.Catalog) {
		c := startClerk(t, st)
		fill(c)
		file, calls := exported(t, st, ref), 0
		exported(t, hooked{st, func(string) error { calls++; return nil }}, ref)
		for n := 1; n <= calls; n++ {
			for _, anew := range [][]string{nil, strings.Fields(strings.Repeat("again ", 20))} {
				var out strings.Builder
				err := admin.New(atCall(st, "", n, func() error {
					require.NoError(t, admin.New(st).Delete(t.Context(), ref))
					if n > 1 {
						c.say(anew...)
					}
					return nil
				})).Export(t.Context(), &out, ref)
				require.ErrorIs(t, err, chat.ErrNotFound, "before call %d", n)
				assert.NotContains(t, out.String(), `"type":"end"`)
				mustLoad(t, st, file, admin.WithOverwrite())
			}
		}
	})
}

func TestExportReportsAFailedWriteAndABadRef(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	startClerk(t, st).say("one")
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	a := admin.New(st)
	assert.ErrorIs(t, a.Export(t.Context(), w, ref), io.ErrClosedPipe)
	damaged := admin.New(atCall(st, "Read", 1, func() error { return store.ErrDataMissing }))
	assert.ErrorContains(t, damaged.Export(t.Context(), io.Discard, ref), `session "s1"`)
	assert.ErrorIs(t, a.Export(t.Context(), io.Discard, admin.Ref{ID: ref.ID}), chat.ErrInvalidID)
	assert.ErrorIs(t, a.Export(t.Context(), io.Discard, admin.Ref{Agent: ref.Agent, Owner: "other", ID: ref.ID}), chat.ErrNotFound)
}
