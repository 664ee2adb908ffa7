package genkittools

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/store/memstore"
)

// appArgument makes the test binary an application for "genkit start" to run.
const appArgument = "app"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == appArgument {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		defineAgents(ctx, memstore.New())
		<-ctx.Done()
		return
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}
