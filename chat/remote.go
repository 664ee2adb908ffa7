package chat

import (
	"context"
	"net/http"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/httpclient"
)

// Remote returns a chat with an agent over HTTP: turnloop's or Genkit's own, with
// or without a store. The URL ends in /agents/{name}. It sends nothing yet, so a
// bad URL or option is reported by the first call.
//
// A send whose answer is cut off is [ErrOutcomeUnknown]. One whose context ends
// closes its connection, which aborts the turn, and returns the context's error.
func Remote[S any](url string, opts ...Option) *Chat[S] {
	cfg := configure(opts)
	client, err := httpclient.New(url, cfg.remote)
	cfg.fail(err)
	return newChat[S](client, cfg)
}

// WithHTTPClient makes a [Remote] chat use client, which it does not change, in
// place of http.DefaultClient. The client's Timeout limits a whole turn.
func WithHTTPClient(client *http.Client) Option {
	return func(c *config) {
		if client == nil {
			c.fail(fault.New(ErrInvalidInput, "chat.WithHTTPClient was given a nil client"))
		}
		c.remote.HTTP = client
	}
}

// WithHeader sets a header on every request of a [Remote] chat.
func WithHeader(name, value string) Option {
	return WithHeaderFunc(func(context.Context) (http.Header, error) { return http.Header{name: {value}}, nil })
}

// WithHeaderFunc sets the headers that fn returns for each request of a [Remote]
// chat, such as a fresh token. It gets the call's context, and may be called
// concurrently. If it fails, nothing is sent. For one name, the last option wins.
func WithHeaderFunc(fn func(context.Context) (http.Header, error)) Option {
	return func(c *config) {
		if fn == nil {
			c.fail(fault.New(ErrInvalidInput, "chat.WithHeaderFunc was given a nil function"))
		}
		c.remote.Headers = append(c.remote.Headers, fn)
	}
}
