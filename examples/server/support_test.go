package main

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/examples/internal/demo"
	"github.com/turnloop-go/turnloop/examples/internal/demotest"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestARefundWaitsForOneApproval(t *testing.T) {
	demotest.Offline(t)
	ctx := t.Context()
	server := httptest.NewServer(defineSupport(demo.Genkit(ctx, standIn), memstore.New()).Handler())
	defer server.Close()
	c := chat.Remote[any](server.URL + "/agents/support")

	reply, err := c.Send(ctx, "Please refund order 42")
	require.NoError(t, err)
	require.Len(t, reply.Interrupts(), 1)
	request := reply.Interrupts()[0]
	require.Equal(t, "Refund order 42?", request.Metadata["question"])

	reply, err = c.SendInput(ctx, request.Restart(nil))
	require.NoError(t, err)
	require.Equal(t, "Order 42 has been refunded.", reply.Text())
	_, err = c.SendInput(ctx, request.Restart(nil))
	require.ErrorIs(t, err, chat.ErrAnswered)

	reply, err = c.Send(ctx, "Refund order 7 too")
	require.NoError(t, err)
	reply, err = c.SendInput(ctx, reply.Interrupts()[0].Respond("The refund was declined."))
	require.NoError(t, err)
	require.Equal(t, "The refund was declined.", reply.Text())
}
