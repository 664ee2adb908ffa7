package topology_test

import (
	"testing"

	"go.uber.org/goleak"
)

// Closing a client from NewFailoverClusterClient leaves go-redis's own subscription
// to Sentinel running, and a closed pool that was redialing a dead master sleeps a second more.
// The store uses none of these functions.
func TestMain(m *testing.M) {
	const goRedis = "github.com/redis/go-redis/v9."
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction(goRedis+"(*sentinelFailover).listen"),
		goleak.IgnoreAnyFunction(goRedis+"(*channel).initMsgChan.func1"),
		goleak.IgnoreAnyFunction(goRedis+"(*channel).initHealthCheck.func1"),
		goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"),
	)
}
