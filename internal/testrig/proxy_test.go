package testrig

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProxyDropsAReplyAfterTheRequestRan(t *testing.T) {
	proxy := StartProxy(t, AnyRedis(t).Addr)
	dropped := proxy.DropReply("counter")
	count, err := proxy.Client(t).Incr(t.Context(), "counter").Result()
	require.NoError(t, err)
	assert.EqualValues(t, 2, count, "the client sends it again")
	<-dropped
}

func TestProxyCountsTrafficAndMakesOutages(t *testing.T) {
	proxy := StartProxy(t, AnyRedis(t).Addr)
	client := proxy.Client(t)
	ping := func() error { return client.Ping(t.Context()).Err() }
	require.NoError(t, ping())
	proxy.TakeTraffic()
	require.NoError(t, ping())
	assert.Equal(t, Traffic{Sent: len("*1\r\n$4\r\nping\r\n"), Received: len("+PONG\r\n"), RoundTrips: 1}, proxy.TakeTraffic())

	proxy.Refuse(true)
	proxy.Cut()
	require.Error(t, ping())
	proxy.Refuse(false)
	require.NoError(t, ping())
}
