package httpserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
)

// redact returns what an HTTP caller may know of a failure, and logs the rest.
func (x *exchange) redact(ctx context.Context, f *fault.Failure) *fault.Failure {
	if f == nil {
		return nil
	}
	shown := &fault.Failure{Status: f.Status, Reason: f.Reason, Message: f.Message, Details: f.Details}
	if !shown.Status.IsValid() || shown.Status == status.OK {
		shown.Status = status.Unknown
	}
	if f.Public != "" && f.Public == f.Message || api.CurrentEnvironment() == api.EnvironmentDev {
		return shown
	}

	attrs := []any{"status", string(shown.Status), "error", f.Message}
	if shown.Message = f.Public; f.Public == "" {
		reference := rand.Text()[:16]
		attrs = append(attrs, "reference", reference)
		shown.Message, shown.Details = fmt.Sprintf("%s: the cause is in the server's log (reference %s)", shown.Status, reference), nil
		if _, foreign := f.Details["reason"]; foreign { // Then it is another server's text.
			shown.Reason = ""
		}
	}
	level := slog.LevelInfo
	if f.Public == "" || shown.Status.HTTPCode() >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	x.agent.Logger().Log(ctx, level, "an error's text was kept from an HTTP caller", attrs...)
	return shown
}
