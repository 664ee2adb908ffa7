package main

import (
	"fmt"
	"io"
	"time"

	"github.com/turnloop-go/turnloop/internal/terminal"
)

// progress says how far work has got, once that has taken a while: on one line of
// a terminal, or in a line every few seconds to a log.
type progress struct {
	out      io.Writer
	terminal bool
	due      time.Time
	width    int // Of the line on the terminal.
}

func (a *app) newProgress() *progress {
	return &progress{out: a.stderr, terminal: terminal.Is(a.stderr), due: time.Now().Add(time.Second)}
}

func (p *progress) show(format string, args ...any) {
	now := time.Now()
	if now.Before(p.due) {
		return
	}
	text := fmt.Sprintf(format, args...)
	if p.terminal {
		fmt.Fprintf(p.out, "\r%-*s", p.width, text)
		p.width, p.due = max(p.width, len(text)), now.Add(100*time.Millisecond)
	} else {
		fmt.Fprintln(p.out, text)
		p.due = now.Add(5 * time.Second)
	}
}

// end clears the line, for other output.
func (p *progress) end() {
	if p.width > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.width+len("^C"), "")
		p.width = 0
	}
}
