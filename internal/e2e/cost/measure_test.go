package cost

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/firebase/genkit/go/core/api"
	"github.com/stretchr/testify/require"
)

// probe prepares one operation, and returns the part of it to time.
type probe func() func() error

// turns sends to the sessions in rotation, so that their depth hardly changes,
// and through the agents in rotation.
func turns(sessions []string, agents ...api.BidiAction) probe {
	n := 0
	return func() func() error {
		req, agent := newRequest(sessions[n%len(sessions)]), agents[n/len(sessions)%len(agents)]
		n++
		return func() error { return req.send(agent, nil) }
	}
}

// medians times the probes in alternating bursts, so that a change in the
// machine's speed touches them all alike.
func medians(t testing.TB, rounds, burst int, probes ...probe) []time.Duration {
	samples := make([][]time.Duration, len(probes))
	for range rounds {
		for i, prepare := range probes {
			for range burst {
				run := prepare()
				start := time.Now()
				err := run()
				samples[i] = append(samples[i], time.Since(start))
				require.NoError(t, err)
			}
		}
	}
	result := make([]time.Duration, len(probes))
	for i := range samples {
		result[i] = percentile(samples[i], 50)
	}
	return result
}

func percentile(samples []time.Duration, p int) time.Duration {
	slices.Sort(samples)
	return samples[len(samples)*p/100]
}

func ratio[N time.Duration | int64 | float64](a, b N) float64 { return float64(a) / float64(b) }

func ms(d time.Duration) string {
	if d.Round(time.Millisecond) >= time.Second {
		return fmt.Sprintf("%.3g s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

func megabytes(n int64) string { return fmt.Sprintf("%.3g MB", float64(n)/1e6) }

// table collects the results, as Markdown.
type table struct{ rows []string }

func (t *table) atLeast(what, figures string, value, target float64) {
	t.add(what, figures, value, fmt.Sprintf("at least %g", target), value >= target)
}

func (t *table) atMost(what, figures string, value, target float64) {
	t.add(what, figures, value, fmt.Sprintf("at most %g", target), value <= target)
}

func (t *table) add(what, figures string, value float64, target string, holds bool) {
	if !holds {
		target += ": **missed**"
	}
	digits := 2
	if value >= 10 {
		digits = 0
	}
	t.rows = append(t.rows, fmt.Sprintf("| %s | %s | %.*f | %s |", what, figures, digits, value, target))
}

func (t *table) note(what, figures string) {
	t.rows = append(t.rows, fmt.Sprintf("| %s | %s | | |", what, figures))
}

func (t *table) print() {
	fmt.Fprintln(os.Stdout, "\n| Measure | Figures | Ratio | Target |\n|---|---|---|---|")
	for _, row := range t.rows {
		fmt.Fprintln(os.Stdout, row)
	}
}
