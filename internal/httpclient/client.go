package httpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// defaultMaxFrame holds a state of the default limit, with room for JSON's escapes.
const defaultMaxFrame = 256 << 20

// Config is how a [Client] makes its requests. The zero value works.
type Config struct {
	HTTP *http.Client // Never changed; nil means http.DefaultClient.
	// Headers are called for each request. A later one's names replace an earlier one's.
	Headers  []func(context.Context) (http.Header, error)
	MaxFrame int // The most bytes in one chunk or result.
}

// Client is an agent at a URL. It is safe for concurrent use.
type Client struct {
	cfg    Config
	url    *url.URL
	serial atomic.Bool
}

var _ wire.Endpoint = (*Client)(nil)

// New checks the agent's URL, and sends nothing.
func New(rawURL string, cfg Config) (*Client, error) {
	u, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	cfg.HTTP = guardRedirects(*cmp.Or(cfg.HTTP, http.DefaultClient))
	cfg.MaxFrame = cmp.Or(cfg.MaxFrame, defaultMaxFrame)
	return &Client{cfg: cfg, url: u}, nil
}

// Serializes reports whether the server has said so, in any response yet.
func (c *Client) Serializes() bool { return c.serial.Load() }

func (c *Client) noteFeatures(h http.Header) {
	for feature := range strings.SplitSeq(strings.Join(h.Values(wire.HeaderFeatures), ","), ",") {
		if strings.TrimSpace(feature) == wire.FeatureSerial {
			c.serial.Store(true)
		}
	}
}

// Invoke implements wire.Endpoint. Giving up closes the stream, which stops the turn.
func (c *Client) Invoke(ctx context.Context, req *wire.Request, emit wire.Emit) (*wire.Output, error) {
	header, err := sendHeader(req)
	if err != nil {
		return nil, err
	}
	body := envelope{Data: req.Input, Init: req.Init}
	result, err := c.post(ctx, &call{body: body, header: header, emit: emit})
	if err != nil {
		return nil, err
	}
	return wire.DecodeOutput(result)
}

// Follow implements wire.Endpoint.
func (c *Client) Follow(context.Context, string, wire.Cursor, wire.Emit) (*wire.Output, error) {
	return nil, fault.New(status.ErrUnimplemented, "a stream cannot be replayed over HTTP: wait for the run's snapshot instead")
}

// Snapshot implements wire.Endpoint.
func (c *Client) Snapshot(ctx context.Context, req *aix.GetSnapshotRequest) (*wire.Snapshot, error) {
	return c.snapshot(ctx, "/getSnapshot", req)
}

// Wait implements wire.Endpoint.
func (c *Client) Wait(ctx context.Context, req *aix.GetSnapshotRequest) (*wire.Snapshot, error) {
	return c.snapshot(ctx, "/waitForSnapshot", req)
}

func (c *Client) snapshot(ctx context.Context, route string, req *aix.GetSnapshotRequest) (*wire.Snapshot, error) {
	result, err := c.post(ctx, &call{route: route, body: envelope{Data: req}})
	if err != nil {
		return nil, err
	}
	return wire.DecodeSnapshot(result)
}

// Abort implements wire.Endpoint.
func (c *Client) Abort(ctx context.Context, req *wire.AbortRequest) (*aix.AgentAbortResponse, error) {
	result, err := c.post(ctx, &call{route: "/abort", body: envelope{Data: req}})
	if err != nil {
		return nil, err
	}
	response := &aix.AgentAbortResponse{}
	if err := json.Unmarshal(result, response); err != nil {
		return nil, fmt.Errorf("reading the agent's answer to an abort: %w", err)
	}
	return response, nil
}
