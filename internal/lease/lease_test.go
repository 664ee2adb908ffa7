package lease

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/ledger"
	"github.com/turnloop-go/turnloop/internal/wakeup"
	"github.com/turnloop-go/turnloop/internal/wire"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

const ttl = 9 * time.Second

var key = store.Key{Agent: "agent", Tag: "tag"}

// flaky is a store whose renewals and commits can be made to fail.
type flaky struct {
	*memstore.Store
	deaf    atomic.Bool
	commits chan error // Each is the answer to one commit, which is not applied.
}

func (f *flaky) Renew(ctx context.Context, key store.Key, token string, ttl time.Duration) (bool, error) {
	if f.deaf.Load() {
		return false, store.ErrUnavailable
	}
	return f.Store.Renew(ctx, key, token, ttl)
}

func (f *flaky) Commit(ctx context.Context, key store.Key, change store.Change) error {
	select {
	case err := <-f.commits:
		return err
	default:
		return f.Store.Commit(ctx, key, change)
	}
}

type rig struct {
	*Keeper
	store      *flaky
	lost, late atomic.Int32
}

// onFakeClock runs a test with a keeper of its own.
func onFakeClock(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{store: &flaky{Store: memstore.New(), commits: make(chan error, 100)}}
		r.Keeper = &Keeper{
			Ledger: &ledger.Ledger{Store: r.store}, TTL: ttl, QueueLimit: 2, QueueWait: time.Minute, Wakeups: &wakeup.Hub{Notifier: r.store},
			OnLost: func() { r.lost.Add(1) }, OnLate: func() { r.late.Add(1) }, Draining: t.Context(), Closed: t.Context(),
		}
		defer r.Wakeups.Close()
		test(t, r)
	})
}

func waiter(policy wire.Busy) *Waiter {
	return &Waiter{Key: key, Policy: policy, Check: func(*ledger.Session) error { return nil }}
}

// hold takes and keeps the lease. Its context ends when the lease says to stop.
func (r *rig) hold(t *testing.T, w *Waiter) (*Lease, context.Context) {
	l, _, err := r.Acquire(t.Context(), w)
	require.NoError(t, err)
	ctx, stop := context.WithCancelCause(t.Context())
	l.Keep(stop)
	t.Cleanup(l.Release)
	return l, ctx
}

func TestALeaseLastsWhileItIsRenewed(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		l, ctx := r.hold(t, waiter(wire.Queue))
		time.Sleep(10*ttl + time.Millisecond)
		assert.Zero(t, r.late.Load())
		r.store.deaf.Store(true)
		time.Sleep(ttl * 2 / 3)
		r.store.deaf.Store(false)
		time.Sleep(ttl)
		require.NoError(t, ctx.Err(), "a short outage is ridden out")
		require.NoError(t, l.Check())
		assert.EqualValues(t, 1, r.late.Load())

		r.store.deaf.Store(true)
		began := time.Now()
		<-ctx.Done()
		assert.LessOrEqual(t, time.Since(began), ttl)
		assert.ErrorIs(t, context.Cause(ctx), store.ErrLeaseLost)
		assert.ErrorIs(t, l.Check(), store.ErrLeaseLost)
		assert.EqualValues(t, 1, r.lost.Load())
	})
}

// timesOut is a store whose renewals run out of time before the lease's own timer
// fires, as they can when a frozen process wakes.
type timesOut struct{ store.Store }

func (timesOut) Renew(context.Context, store.Key, string, time.Duration) (bool, error) {
	return false, context.DeadlineExceeded
}

func TestRenewalsThatTimeOutEndAsALostLease(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.Ledger.Store = timesOut{r.store}
		_, ctx := r.hold(t, waiter(wire.Queue))
		<-ctx.Done()
		assert.ErrorIs(t, context.Cause(ctx), store.ErrLeaseLost)
		assert.EqualValues(t, 1, r.lost.Load())
	})
}

// distant is a store that takes a while to answer a bid.
type distant struct {
	store.Store
	delay time.Duration
}

func (d distant) Acquire(ctx context.Context, key store.Key, bid store.Bid) (store.View, error) {
	time.Sleep(d.delay)
	return d.Store.Acquire(ctx, key, bid)
}

func TestASlowBidWarnsOfOverloadBeforeAnyRenewal(t *testing.T) {
	for delay, warnings := range map[time.Duration]int32{maxDelay: 0, maxDelay + 1: 1} {
		onFakeClock(t, func(t *testing.T, r *rig) {
			r.Ledger.Store = distant{r.store, delay}
			r.hold(t, waiter(wire.Queue))
			assert.Equal(t, warnings, r.late.Load())
		})
	}
}

func TestWaitersFollowTheirPolicies(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		holder, _ := r.hold(t, waiter(wire.Queue))
		_, _, err := r.Acquire(t.Context(), waiter(wire.Reject))
		assert.ErrorIs(t, err, fault.ErrBusy)
		began := time.Now()
		_, _, err = r.Acquire(t.Context(), waiter(wire.Queue))
		assert.ErrorIs(t, err, fault.ErrBusy)
		assert.Equal(t, r.QueueWait, time.Since(began))

		order := make(chan string, 3)
		var waiting sync.WaitGroup
		join := func(name string, policy wire.Busy) {
			waiting.Go(func() {
				l, _, err := r.Acquire(t.Context(), waiter(policy))
				if assert.NoError(t, err) {
					order <- name
					l.Release()
				}
			})
			synctest.Wait()
		}
		join("first", wire.Queue)
		join("second", wire.Queue)
		_, _, err = r.Acquire(t.Context(), waiter(wire.Queue))
		assert.ErrorIs(t, err, store.ErrQueueFull)
		holder.Release()
		waiting.Wait()
		assert.Equal(t, []string{"first", "second"}, []string{<-order, <-order})

		holder, stopped := r.hold(t, waiter(wire.Queue))
		join("patient", wire.Queue)
		join("urgent", wire.Preempt)
		<-stopped.Done()
		assert.ErrorIs(t, context.Cause(stopped), fault.ErrStopped)
		holder.Release()
		waiting.Wait()
		assert.Equal(t, []string{"urgent", "patient"}, []string{<-order, <-order})
	})
}

func TestADuplicateDoesNotWait(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		keyed := func() *Waiter {
			w := waiter(wire.Queue)
			w.Label.StreamID, w.Query.StreamID = "id", "id"
			return w
		}
		r.hold(t, keyed())
		_, _, err := r.Acquire(t.Context(), keyed())
		assert.ErrorIs(t, err, ErrDuplicate)
	})
}

func TestACommitIsRepeatedOnlyWhileItsOutcomeIsUnknown(t *testing.T) {
	down, refused := store.ErrUnavailable, store.ErrRefused
	for name, c := range map[string]struct {
		answers []error
		forever error
		want    error
	}{
		"a blip":                  {answers: []error{down, down}},
		"an outage":               {forever: down, want: fault.ErrOutcomeUnknown},
		"a refusal":               {answers: []error{refused}, want: refused},
		"a refusal after a doubt": {answers: []error{down}, forever: refused, want: fault.ErrOutcomeUnknown},
		"a lost lease":            {answers: []error{down, store.ErrLeaseLost}, want: store.ErrLeaseLost},
	} {
		onFakeClock(t, func(t *testing.T, r *rig) {
			l, _ := r.hold(t, waiter(wire.Queue))
			for _, answer := range c.answers {
				r.store.commits <- answer
			}
			for c.forever != nil && len(r.store.commits) < cap(r.store.commits) {
				r.store.commits <- c.forever
			}
			began := time.Now()
			assert.ErrorIs(t, l.Commit(t.Context(), store.Change{Records: []string{"record"}, SessionID: "s", Head: "head"}), c.want, name)
			assert.Less(t, time.Since(began), retryFor, name)
			assert.Equal(t, c.want == nil, l.Length() == 1, name)
		})
	}
}

func TestAWatchIsWokenByTheHoldersEnd(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		l, ctx := r.hold(t, waiter(wire.Queue))
		context.AfterFunc(ctx, func() { time.AfterFunc(time.Millisecond, l.Release) })
		s, err := r.Ledger.Read(t.Context(), key, ledger.Query{})
		require.NoError(t, err)
		began := time.Now()
		require.NoError(t, r.StopHolder(t.Context(), s))
		assert.Equal(t, time.Millisecond, time.Since(began))
	})
}
