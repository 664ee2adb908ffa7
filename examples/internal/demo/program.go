package demo

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Main parses the flags and calls run with a context that Ctrl-C cancels. An
// error is printed and gives the exit status 1, unless Ctrl-C caused it.
func Main(run func(context.Context) error) {
	flag.Parse()
	if flag.NArg() > 0 {
		report(fmt.Errorf("unexpected argument %q", flag.Arg(0)))
		flag.Usage()
		os.Exit(2)
	}
	slog.SetLogLoggerLevel(slog.LevelWarn)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		report(err)
		os.Exit(1)
	}
}

// Shutdown gives an agent a moment to free its sessions, so that the next run
// need not wait for a lease to lapse. Call it before the store is closed.
func Shutdown(agent interface{ Shutdown(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	report(agent.Shutdown(ctx))
}

// report prints an error, if there is one. Its text may come from a model's server.
func report(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", Printable(err.Error()))
	}
}
