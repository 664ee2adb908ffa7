package fault_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/store"
)

func sent(t *testing.T, f *fault.Failure) *fault.Failure {
	t.Helper()
	data, err := json.Marshal(f)
	require.NoError(t, err)
	var received fault.Failure
	require.NoError(t, json.Unmarshal(data, &received))
	return &received
}

func TestSentinelsMatchAfterStorageAndSending(t *testing.T) {
	sentinels := []*status.Sentinel{
		fault.ErrInvalidID, fault.ErrInvalidInput, fault.ErrKeyReused, fault.ErrTooLarge, fault.ErrSnapshotNotFound,
		fault.ErrNoStore, fault.ErrPending, fault.ErrNotHead, fault.ErrAnswered, fault.ErrStateType, fault.ErrLateWrite,
		fault.ErrUnsavable, fault.ErrBusy, fault.ErrStopped, fault.ErrTurnTimeout, fault.ErrShuttingDown,
		fault.ErrOutcomeUnknown, fault.ErrStreamNotFound, store.ErrUnavailable, store.ErrRefused, store.ErrLeaseLost,
		store.ErrConflict, store.ErrQueueFull, store.ErrDataMissing, store.ErrCorrupt, store.ErrNewerFormat, status.ErrNotFound,
	}
	for _, sentinel := range sentinels {
		original := fmt.Errorf("turn 3: %w", fault.New(sentinel, "what happened"))
		f := fault.Of(original)
		for _, got := range []error{f, fault.Decode(f.Encode()), sent(t, f)} {
			assert.EqualError(t, got, original.Error())
			assert.Equal(t, sentinel.Status(), status.Of(got))
			for _, other := range sentinels {
				assert.Equal(t, errors.Is(original, other), errors.Is(got, other), "is %q a %q", sentinel, other)
			}
		}
	}
}

func TestOnlyOurOwnTextIsPublic(t *testing.T) {
	secret := errors.New("password hunter2")
	for _, c := range []struct {
		err    error
		public string
	}{
		{secret, ""},
		{fault.Caused(fault.ErrStateType, secret, "the state does not load"), "the state does not load"},
		{fault.Store(fmt.Errorf("%w: %w", store.ErrUnavailable, secret)), "send again"},
	} {
		f := fault.Of(c.err)
		assert.ErrorIs(t, f, secret)
		for _, got := range []error{f, fault.Decode(f.Encode())} {
			assert.ErrorContains(t, got, "hunter2")
			text, public := status.PublicMessage(got)
			assert.Equal(t, c.public != "", public)
			assert.Contains(t, text, c.public)
			assert.NotContains(t, text, "hunter2")
		}
		assert.Empty(t, sent(t, f).Public)
	}
}

func TestDetailsSurviveWithoutTheStack(t *testing.T) {
	f := fault.Of(&status.Error{Status: status.NotFound, Details: map[string]any{"id": int64(1<<53 + 1), "stack": "main.go:1"}})
	for _, got := range []*fault.Failure{f, fault.Decode(f.Encode()), sent(t, f)} {
		assert.Equal(t, map[string]any{"id": int64(1<<53 + 1)}, got.Details)
	}
}

func TestUnusualErrors(t *testing.T) {
	assert.Nil(t, fault.Decode(fault.Of(nil).Encode()))
	assert.NoError(t, fault.Store(nil))
	assert.Equal(t, status.Cancelled, fault.Of(context.Canceled).Status)
	assert.Equal(t, status.Internal, fault.Of(&status.Error{Status: status.OK}).Status)
	assert.EqualError(t, fault.Decode("not JSON"), "not JSON")
}
