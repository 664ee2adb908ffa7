package redisstore

import (
	"crypto/rand"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/storetest"
)

func TestContractUnderTheDocumentedACL(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/redis.md")
	require.NoError(t, err)
	var command []any
	for word := range strings.FieldsSeq(regexp.MustCompile("ACL SETUSER[^`]+").FindString(string(page))) {
		command = append(command, word)
	}
	server := testrig.StartRedis(t)
	server.StartReplica()
	require.NoError(t, server.Client(t).Do(t.Context(), command...).Err())

	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "turnloop", Password: "PASSWORD"})
	t.Cleanup(func() { _ = client.Close() })
	storetest.Run(t, func(*testing.T) store.Store {
		return New(client, WithPrefix("turnloop:"+rand.Text()), WithReplicas(1, patience))
	})
}
