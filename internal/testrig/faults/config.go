package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

type config struct {
	seed              uint64
	turns, faults     int // The run lasts until it has had both.
	sessions, clients int
	lease, every      time.Duration
	patience          time.Duration
	kinds             []string
	sabotage          sabotage
}

// parseConfig also explains its error on out.
func parseConfig(args []string, out io.Writer) (config, error) {
	var c config
	flags := flag.NewFlagSet("faults", flag.ContinueOnError)
	flags.SetOutput(out)
	flags.Uint64Var(&c.seed, "seed", 1, "fixes the faults and the clients' choices")
	flags.IntVar(&c.turns, "turns", 5000, "run until this many turns are acknowledged")
	flags.IntVar(&c.faults, "faults", 30, "and until this many faults have struck")
	flags.IntVar(&c.sessions, "sessions", 48, "sessions in use at once")
	flags.IntVar(&c.clients, "clients", 3, "clients of each session")
	flags.DurationVar(&c.lease, "lease", 500*time.Millisecond, "the servers' lease")
	flags.DurationVar(&c.every, "every", 700*time.Millisecond, "mean time between faults")
	flags.DurationVar(&c.patience, "patience", time.Minute, "a send that is not acknowledged in this time is stuck")
	kinds := flags.String("kinds", strings.Join(kindNames(), ","), "the faults to use")
	flags.StringVar((*string)(&c.sabotage), "sabotage", "", "turn off fencing or keys, to see the rig fail")
	if err := flags.Parse(args); err != nil {
		return c, err
	}
	c.kinds = strings.Split(*kinds, ",")
	err := c.check(flags.Args())
	if err != nil {
		fmt.Fprintln(out, err)
	}
	return c, err
}

func (c config) check(rest []string) error {
	for _, kind := range c.kinds {
		if !slices.Contains(kindNames(), kind) {
			return fmt.Errorf("-kinds has %q, which is none of %v", kind, kindNames())
		}
	}
	switch {
	case len(rest) > 0:
		return fmt.Errorf("unexpected argument %q", rest[0])
	case min(c.turns, c.faults, c.sessions, c.clients) < 1:
		return errors.New("-turns, -faults, -sessions and -clients must be positive")
	case min(c.lease, c.every, c.patience) < time.Millisecond:
		return errors.New("-lease, -every and -patience must be at least 1ms")
	case c.sabotage != "" && c.sabotage != noFencing && c.sabotage != noKeys:
		return fmt.Errorf("-sabotage is %q, not %s or %s", c.sabotage, noFencing, noKeys)
	}
	return nil
}
