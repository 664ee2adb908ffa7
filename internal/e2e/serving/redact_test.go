package serving_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/core/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func leak(_ context.Context, _ *sessionrunner.Session, how string) error {
	switch how {
	case "panic":
		panic(secret)
	case "details":
		return status.Errorf(status.ErrUnavailable, "no login for %s", secret).WithDetails(map[string]any{"password": secret, "reason": secret})
	case "public":
		return fmt.Errorf("as %s: %w", secret, status.PublicErrorf(status.ErrResourceExhausted, "out of credit").WithDetails(map[string]any{"left": 0}))
	}
	return fmt.Errorf("no login for %s", secret)
}

func TestAPrivateErrorReachesOnlyTheLog(t *testing.T) {
	t.Setenv("GENKIT_ENV", "prod")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	agent := define(t, leak, memstore.New(), runtime.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
	s := serve(t, agent.Handler())
	for _, how := range []string{"plain", "details", "panic"} {
		run := about("snapshotId", s.post("", detached("run", how)).output().SnapshotID)
		for _, text := range []string{
			s.post("", turn(how, how)).text(),
			s.stream(turn(how, how)).text(),
			s.post("/getSnapshot", about("sessionId", how)).text(),
			s.post("/waitForSnapshot", run).text(),
			s.post("/getSnapshot?stream=true", run).text(),
		} {
			assert.NotContains(t, text, secret)
			reference := regexp.MustCompile(`reference (\w+)`).FindStringSubmatch(text)
			require.NotNil(t, reference, text)
			logged, err := os.ReadFile(log.Name())
			require.NoError(t, err)
			assert.Regexp(t, secret+".*reference="+reference[1], string(logged))
		}
	}
	assert.Contains(t, s.post("", turn("", "public")).text(), `{"status":"RESOURCE_EXHAUSTED","message":"out of credit","details":{"left":0}}`)

	refusing := serve(t, agent.Handler(runtime.WithContextProviders(func(ctx context.Context, req core.RequestData) (core.ActionContext, error) {
		return nil, leak(ctx, nil, req.Headers["how"])
	})))
	for how, code := range map[string]int{"plain": 401, "details": 503, "panic": 500, "public": 429} {
		r := refusing.post("", turn("", "hi"), "How", how)
		assert.Equal(t, code, r.code)
		assert.NotContains(t, fmt.Sprint(r.header, r.text()), secret)
	}
}

func TestDevelopersSeeErrorsInFull(t *testing.T) {
	t.Setenv("GENKIT_ENV", "dev")
	s := serve(t, define(t, leak, memstore.New()).Handler())
	assert.Contains(t, s.post("", turn("s", "plain")).text(), secret)
	assert.Contains(t, s.post("/getSnapshot", about("sessionId", "s")).text(), secret)
}
