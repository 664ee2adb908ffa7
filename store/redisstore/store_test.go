package redisstore

import (
	"crypto/rand"
	"testing"

	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	t.Parallel()
	runContract(t, testrig.AnyRedis(t))
}

// Machines without Redis run every test on miniredis, so the scripts must work there too.
func TestContractOnMiniredis(t *testing.T) {
	t.Parallel()
	runContract(t, testrig.StartMiniredis(t))
}

func runContract(t *testing.T, server *testrig.Redis) {
	t.Helper()
	storetest.Run(t, func(t *testing.T) store.Store { return New(server.Client(t), WithPrefix(rand.Text())) })
}
