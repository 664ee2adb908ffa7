package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"
)

// program is as much of a testing.TB as package testrig uses, for one goroutine.
type program struct {
	testing.TB
	cleanups []func()
	failed   bool
}

// runAsTest calls body and then its cleanups, and reports whether all went well.
func runAsTest(body func(testing.TB)) bool {
	p := &program{}
	step := func(fn func()) { // FailNow ends only this goroutine.
		var wg sync.WaitGroup
		wg.Go(fn)
		wg.Wait()
	}
	step(func() { body(p) })
	for i := len(p.cleanups) - 1; i >= 0; i-- {
		step(p.cleanups[i])
	}
	return !p.failed
}

func (p *program) Name() string      { return "faults" }
func (p *program) Helper()           {}
func (p *program) Cleanup(fn func()) { p.cleanups = append(p.cleanups, fn) }
func (p *program) Failed() bool      { return p.failed }
func (p *program) Fatal(args ...any) { p.Fatalf("%s", fmt.Sprint(args...)) }

// Skip fails, since a run that did not happen has proved nothing.
func (p *program) Skip(args ...any)                 { p.Fatal(args...) }
func (p *program) Skipf(format string, args ...any) { p.Fatalf(format, args...) }

func (p *program) Logf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, fmt.Sprintf(format, args...))
}

func (p *program) Errorf(format string, args ...any) {
	p.failed = true
	p.Logf(format, args...)
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	p.FailNow()
}

func (p *program) FailNow() {
	p.failed = true
	runtime.Goexit()
}

func (p *program) TempDir() string {
	dir, err := os.MkdirTemp("", "turnloop-faults-")
	if err != nil {
		p.Fatal(err)
	}
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
