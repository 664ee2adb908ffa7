package httpserver

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	"github.com/firebase/genkit/go/core"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// Target is what a request is about, as the agent will read it.
type Target struct {
	Agent string
	wire.Init
}

type targetKey struct{}

// TargetFrom returns the target of the request whose provider was given ctx.
func TargetFrom(ctx context.Context) Target {
	target, _ := ctx.Value(targetKey{}).(Target)
	return target
}

// provide merges what the providers return into the action context, later ones
// over earlier. It changes none of their maps, which requests may share.
func (s *server) provide(ctx context.Context, r *http.Request, data json.RawMessage, target Target) (context.Context, error) {
	for _, provider := range s.Providers {
		provided, err := provider(context.WithValue(ctx, targetKey{}, target), core.RequestData{Method: r.Method, Headers: flatten(r.Header), Input: data})
		if err != nil {
			if _, classified := status.Classified(err); !classified {
				err = fault.Caused(status.ErrUnauthenticated, err, "the caller could not be authenticated")
			}
			return nil, err
		}
		merged := core.ActionContext{}
		maps.Copy(merged, core.FromContext(ctx))
		maps.Copy(merged, provided)
		ctx = core.WithActionContext(ctx, merged)
	}
	return ctx, nil
}

// flatten gives headers the form that providers get from genkit.Handler.
func flatten(header http.Header) map[string]string {
	flat := make(map[string]string, len(header))
	for name, values := range header {
		flat[strings.ToLower(name)] = strings.Join(values, " ")
	}
	return flat
}
