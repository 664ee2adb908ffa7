package posts

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/memstore"
)

// failingMethod is the context key for the name of the method that a flakyStore fails.
type failingMethod struct{}

type flakyStore struct{ *memstore.Store }

func (s flakyStore) Posts(ctx context.Context, key store.Key) ([]store.Post, error) {
	if ctx.Value(failingMethod{}) == "Posts" {
		return nil, store.ErrUnavailable
	}
	return s.Store.Posts(ctx, key)
}

func (s flakyStore) Read(ctx context.Context, key store.Key, query store.Query) (store.View, error) {
	if ctx.Value(failingMethod{}) == "Read" {
		return store.View{}, store.ErrUnavailable
	}
	return s.Store.Read(ctx, key, query)
}

func errorOf[T any](_ T, err error) error { return err }

func TestKeyDoesNotRememberAnOutageThatAHandlerMetInItsPosts(t *testing.T) {
	t.Parallel()
	keyedPost := func(ctx context.Context, s *sessionrunner.Session) error {
		return errorOf(s.Post(ctx, say("next"), chat.WithPostKey("k"), later))
	}
	list := func(ctx context.Context, s *sessionrunner.Session) error { return errorOf(s.Posts(ctx)) }
	cancel := func(ctx context.Context, s *sessionrunner.Session) error { return errorOf(s.CancelPost(ctx, "a")) }
	steer := func(ctx context.Context, s *sessionrunner.Session) error { return errorOf(s.Steer(ctx)) }
	for _, tt := range []struct {
		name, method string
		use          script
	}{
		{"Post", "Posts", keyedPost},
		{"Post", "Read", keyedPost},
		{"Posts", "Posts", list},
		{"Posts", "Read", list},
		{"CancelPost", "Posts", cancel},
		{"Steer", "Posts", steer},
		{"Steer", "Read", steer},
	} {
		t.Run(tt.name+"/"+tt.method, func(t *testing.T) {
			t.Parallel()
			var c *chat.Chat[any]
			tries := 0
			c = begun(t, start(t, flakyStore{memstore.New()}, func(ctx context.Context, in *input, turn turnContext) (*turnResult, error) {
				if in.Message.Text() != "use" {
					return echo(ctx, in, turn)
				}
				if _, err := c.Post(ctx, say("steering"), chat.WithSteering()); err != nil {
					return nil, err
				}
				if tries++; tries == 1 {
					ctx = context.WithValue(ctx, failingMethod{}, tt.method)
				}
				return &turnResult{}, tt.use(ctx, turn.Session) // With a result, a turn that fails keeps its work.
			}))
			_, err := c.Send(t.Context(), "use", chat.WithKey("key"))
			require.ErrorIs(t, err, store.ErrUnavailable)
			_, err = c.Send(t.Context(), "use", chat.WithKey("key"))
			require.NoError(t, err)
			assert.Equal(t, 2, tries)
		})
	}
}
