package main

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/terminal"
	"github.com/turnloop-go/turnloop/store"
)

// Scripts depend on these, so none may change.
const (
	exitOK          = 0
	exitFailure     = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitUnavailable = 4
	exitBadData     = 5
	exitExists      = 6
	exitSignal      = 128 // Plus the signal's number.
)

// exitError is an error that chooses its exit code.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func exitf(code int, format string, args ...any) error {
	return exitError{code, fmt.Errorf(format, args...)}
}

func usagef(format string, args ...any) error { return exitf(exitUsage, format, args...) }

func exitCode(err error) int {
	var chosen exitError
	switch {
	case errors.As(err, &chosen):
		return chosen.code
	case errors.Is(err, chat.ErrFailed), errors.Is(err, chat.ErrAborted): // Whatever the agent's own cause.
		return exitFailure
	case errors.Is(err, admin.ErrExists):
		return exitExists
	case errors.Is(err, admin.ErrBadExport), isBadData(err):
		return exitBadData
	case status.Of(err) == status.InvalidArgument:
		return exitUsage
	case errors.Is(err, fs.ErrNotExist), status.Of(err) == status.NotFound:
		return exitNotFound
	case errors.Is(err, chat.ErrBusy), status.Of(err) == status.Unavailable:
		return exitUnavailable
	}
	return exitFailure
}

func isBadData(err error) bool {
	return errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrDataMissing) || errors.Is(err, store.ErrNewerFormat)
}

// credentials matches those of a URL that was typed where it does not belong,
// and so is quoted in an error.
var credentials = regexp.MustCompile(`(://)(?:\S*|[^/\s]*:[^/\n]*)(@)|([?&]password=)[^\s"]*`)

func (a *app) report(err error) {
	text := credentials.ReplaceAllString(err.Error(), "$1$3***$2")
	fmt.Fprintln(a.stderr, "turnloop:", terminal.Printable(text))
}
