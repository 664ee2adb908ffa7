package redisstore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
)

// listen returns a function that waits for a topic.
func listen(t *testing.T, st *Store) (await func(topic string)) {
	t.Helper()
	topics := make(chan string, 1024)
	t.Cleanup(st.Listen(func(topic string) { topics <- topic }))
	return func(want string) {
		t.Helper()
		for timeout := time.After(patience); ; {
			select {
			case topic := <-topics:
				if topic == want {
					return
				}
			case <-timeout:
				t.Fatalf("no wake-up for %q", want)
			}
		}
	}
}

func TestWakeUpsCrossInstancesAndSurviveACut(t *testing.T) {
	t.Parallel()
	server := testrig.AnyRedis(t)
	proxy := testrig.StartProxy(t, server.Addr)
	holder, waiter := newSession(t, server.Client(t)), newSession(t, proxy.Client(t))
	await := listen(t, waiter.st)
	await("")
	change := holder.hold()
	waiter.bid(store.Bid{Token: "waiter", TTL: time.Hour, Queue: 1, Query: store.Query{Follow: time.Hour}})

	proxy.Cut()
	await("")
	holder.commit(change)
	await("waiter")
	await(waiter.key.Tag)
}

func TestListenerLeavesASilentConnection(t *testing.T) {
	t.Parallel()
	server := testrig.StartRedis(t)
	proxy := testrig.StartProxy(t, server.Addr)
	st := New(proxy.Client(t))
	st.mailbox.quiet = time.Second
	await := listen(t, st)
	await("")

	proxy.TakeTraffic()
	proxy.Delay(time.Hour)
	eventually(t, "the listener pings", func() bool { return proxy.TakeTraffic().Sent > 0 })
	proxy.Delay(0) // the ping stays stuck, but a new connection works
	await("")
}

func TestClosingTheClientEndsTheListener(t *testing.T) {
	client := testrig.AnyRedis(t).Client(t)
	others := goleak.IgnoreCurrent()
	listen(t, New(client))("")
	require.NoError(t, client.Close())
	for deadline := time.Now().Add(patience); goleak.Find(others) != nil; {
		require.True(t, time.Now().Before(deadline), "the listener still runs")
	}
}

func TestCommitSucceedsWithoutPermissionToPublish(t *testing.T) {
	t.Parallel()
	client := testrig.StartRedis(t).Client(t)
	require.NoError(t, client.Do(t.Context(), "acl", "setuser", "default", "resetchannels").Err())
	s := newSession(t, client)
	change := s.hold()
	waiter := store.Bid{Token: "waiter", TTL: time.Hour, Queue: 1, Query: store.Query{Follow: time.Hour}}
	s.bid(waiter)
	s.commit(change)
	require.True(t, s.bid(waiter).Granted)
}
