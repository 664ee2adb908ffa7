package inspector

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/store"
)

// queryTimeout turns a store that hangs into an error that the page can show.
const queryTimeout = 30 * time.Second

// A query answers one of the page's questions with a value to send as JSON.
type query func(context.Context, url.Values) (any, error)

// badParameter is a mistake in a request. Its text is safe to show.
type badParameter string

func (e badParameter) Error() string { return string(e) }

func answer(w http.ResponseWriter, r *http.Request, ask query) {
	ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
	defer cancel()
	code := http.StatusOK
	body, err := ask(ctx, r.URL.Query())
	if err != nil {
		var text string
		if code, text = explain(err); code >= http.StatusInternalServerError && r.Context().Err() == nil {
			reference := rand.Text()[:16]
			slog.ErrorContext(ctx, "the inspector could not read the store", "error", err, "reference", reference)
			text += " The cause is in the server's log (reference " + reference + ")."
		}
		body = map[string]string{"error": text}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The browser has left.
}

// explain describes an error in fixed words, since a store's own may hold an
// address or a password.
func explain(err error) (code int, text string) {
	var bad badParameter
	switch {
	case errors.As(err, &bad):
		return http.StatusBadRequest, string(bad)
	case errors.Is(err, chat.ErrNotFound):
		return http.StatusNotFound, "There is no such session or snapshot. It may have expired or been deleted."
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable, "The store is unavailable."
	case errors.Is(err, store.ErrCorrupt), errors.Is(err, store.ErrDataMissing):
		return http.StatusInternalServerError, "This session's data is damaged or missing."
	case errors.Is(err, store.ErrNewerFormat):
		return http.StatusInternalServerError, "A later release of turnloop wrote this data."
	case status.Of(err) == status.InvalidArgument:
		return http.StatusBadRequest, "The link has an invalid ID or page."
	default:
		return http.StatusInternalServerError, "The store could not be read."
	}
}

func refOf(params url.Values) admin.Ref {
	return admin.Ref{Agent: params.Get("agent"), Owner: params.Get("owner"), ID: params.Get("session")}
}

// position reads an index into a list of n items, and is n if there is none.
func position(params url.Values, name string, n int) (int, error) {
	if !params.Has(name) {
		return n, nil
	}
	i, err := strconv.Atoi(params.Get(name))
	if err != nil || i < 0 || i > n {
		return 0, badParameter(fmt.Sprintf("%q must be a whole number from 0 to %d.", name, n))
	}
	return i, nil
}
