package httpclient

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnloop-go/turnloop/internal/wire"
)

const probeTime = 5 * time.Second

// features is what a server's responses have shown of it.
type features struct {
	serial     chan struct{} // Closed once it has said that it serializes turns.
	noteSerial sync.Once
	keys       atomic.Bool  // It honours keys.
	keyless    atomic.Bool  // It has answered a call without saying so.
	keepAlive  atomic.Int64 // In milliseconds; zero for none.
}

// note learns nothing from an error without the header, which may be a proxy's.
func (f *features) note(resp *http.Response, isProbe bool) {
	keys := false
	for feature := range strings.SplitSeq(strings.Join(resp.Header.Values(wire.HeaderFeatures), ","), ",") {
		switch strings.TrimSpace(feature) {
		case wire.FeatureSerial:
			f.noteSerial.Do(func() { close(f.serial) })
		case wire.FeatureKeys:
			keys = true
		}
	}
	if keys || !isProbe && resp.StatusCode == http.StatusOK && mediaType(resp) != "text/html" {
		f.keys.Store(keys)
		f.keyless.Store(!keys)
		interval, err := strconv.ParseUint(resp.Header.Get(wire.HeaderKeepAlive), 10, 31)
		if err != nil {
			interval = 0
		}
		f.keepAlive.Store(int64(interval))
	}
}

// Serializes reports whether the server has said so, in any response yet.
func (c *Client) Serializes() bool {
	select {
	case <-c.features.serial:
		return true
	default:
		return false
	}
}

// Serial is closed once [Client.Serializes] is true.
func (c *Client) Serial() <-chan struct{} { return c.features.serial }

// Probe asks for the server's features, unless they are known. It reports false
// if the server could not be reached.
func (c *Client) Probe(ctx context.Context) bool {
	if c.features.keys.Load() || c.features.keyless.Load() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	req, err := c.newRequest(ctx, http.MethodOptions, "", nil)
	if err != nil {
		return false
	}
	resp, err := c.cfg.HTTP.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	c.features.note(resp, true)
	return c.features.keys.Load() || !isGatewayError(resp.StatusCode)
}
