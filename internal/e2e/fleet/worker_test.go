package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/firebase/genkit/go/core/api"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// shortLease is for an instance whose lease a test waits out.
const shortLease = time.Second

var ownedByAda = runtime.WithOwner(func(context.Context) (string, error) { return "ada", nil })

// worker is a process that starts some work, reports it when it holds, and
// waits to be killed. Its arguments are the store, the lease and the work.
func worker(args []string) error {
	st, err := openStore(args[0])
	if err != nil {
		return err
	}
	lease, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	i := newInstance(st, runtime.WithLease(lease), runtime.WithTakeover(1), ownedByAda)
	ctx := context.WithValue(context.Background(), callerKey{}, "secret")
	var r report
	switch args[2] {
	case "send":
		begin(ctx, i.Chat(inSession), "hold")
		r.Held = <-i.holding
	case "keyed":
		begin(ctx, i.Chat(inSession), "hold", keyed)
		r.Held = <-i.holding
	case "detach":
		task, err := i.Chat(inSession).Detach(ctx, "hold")
		if err != nil {
			return err
		}
		r = report{Run: task.SnapshotID, Held: <-i.holding}
	case "several":
		if r, err = i.detachMidway(ctx, "hold 1", "hold 2", "three"); err != nil {
			return err
		}
		i.outcome <- nil
		r.Held = <-i.holding
	case "midway":
		if r, err = i.detachMidway(ctx, "hold"); err != nil {
			return err
		}
	case "take over":
		r.Held = <-i.holding
	}
	if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

type report struct {
	Run  string
	Held held
}

func openStore(location string) (store.Store, error) {
	if addr, ok := strings.CutPrefix(location, "redis://"); ok {
		return redisstore.New(redis.NewClient(&redis.Options{Addr: addr})), nil
	}
	return boltstore.Open(location)
}

// detachMidway sends the texts over a connection, and detaches it once a turn holds.
func (i *instance) detachMidway(ctx context.Context, texts ...string) (r report, _ error) {
	conn, err := i.ConnectJSON(ctx, &api.BidiJSONOptions{Init: json.RawMessage(`{"sessionId":"s"}`)})
	if err != nil {
		return r, err
	}
	for _, text := range texts {
		if err := conn.Send(fmt.Appendf(nil, `{"message":{"content":[{"text":%q}]}}`, text)); err != nil {
			return r, err
		}
	}
	r.Held = <-i.holding
	if err := conn.Send(json.RawMessage(`{"detach":true}`)); err != nil {
		return r, err
	}
	data, err := conn.Output()
	if err != nil {
		return r, err
	}
	output, err := wire.DecodeOutput(data)
	if err != nil {
		return r, err
	}
	r.Run = output.SnapshotID
	return r, nil
}

// crash starts a worker, and kills it as kill -9 does once its work holds.
func crash(t testing.TB, location string, lease time.Duration, work string) (r report) {
	t.Helper()
	child := testrig.StartChild(t, "worker", location, lease.String(), work)
	require.NoError(t, json.Unmarshal([]byte(child.Line()), &r))
	child.Kill()
	return r
}
