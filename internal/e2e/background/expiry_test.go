package background_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store/memstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// worker is a child whose run commits one turn and holds in the next. It then
// prints the run's snapshot ID.
func worker(args []string) error {
	i := newInstance(redisstore.New(redis.NewClient(&redis.Options{Addr: args[0]})), runtime.WithLease(2*time.Second))
	conn, err := i.connect(context.Background(), "hold1", "hold2")
	if err != nil {
		return err
	}
	<-i.holding
	output, err := detachConnection(conn)
	if err != nil {
		return err
	}
	i.outcome <- nil
	<-i.holding
	fmt.Println(output.SnapshotID)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func TestRunExpiresWithItsWorker(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, remote bool) {
		t.Parallel()
		server := testrig.AnyRedis(t)
		b := start(t, remote, redisstore.New(server.Client(t)))
		child := testrig.StartChild(t, "worker", server.Addr)
		id := child.Line()
		assertTurns(t, b.get(t, id), chat.StatusPending)
		child.Kill()

		expired := b.wait(t, id)
		assertTurns(t, expired, chat.StatusExpired, "hold1")
		assert.ErrorContains(t, expired.Err, "worker died")
		assert.Equal(t, chat.StatusExpired, b.abort(t, id))

		assertGoesOn(t, b.chat(inSession), "hold1")
		settled := b.get(t, id)
		assertTurns(t, settled, chat.StatusExpired, "hold1")
		assert.Equal(t, expired.ParentID, settled.ParentID)
	})
}

func TestHeartbeatsKeepARunPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memstore.New()
		a, b := start(t, false, st), start(t, false, st)
		id := a.detach(t, "hold")
		read := func() *wire.Snapshot {
			snapshot, err := wire.Behind(b.Agent).Snapshot(t.Context(), &aix.GetSnapshotRequest{SnapshotID: id})
			require.NoError(t, err)
			return snapshot
		}
		for range 10 {
			time.Sleep(17 * time.Second)
			snapshot := read()
			require.Equal(t, chat.StatusPending, snapshot.Status)
			require.NotNil(t, snapshot.HeartbeatAt)
			assert.WithinRange(t, *snapshot.HeartbeatAt, time.Now().Add(-10*time.Second), time.Now())
		}
		a.outcome <- nil
		assertTurns(t, b.wait(t, id), chat.StatusCompleted, "hold")
		assert.Nil(t, read().HeartbeatAt)
	})
}
