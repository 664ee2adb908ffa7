package httpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// headerKey is in lower case so that net/http does not take it as leave to send
// the request again by itself, perhaps to a server that ignores keys.
const headerKey = "idempotency-key"

// What follows a result is read, within these bounds, so that the connection can be reused.
const (
	drainBytes = 64 << 10
	drainTime  = 250 * time.Millisecond
)

// envelope is a request's body.
type envelope struct {
	Data any       `json:"data"`
	Init wire.Init `json:"init,omitzero"`
}

// call is one request.
type call struct {
	route  string // Below the agent's URL; "" for a send.
	body   envelope
	header http.Header
	emit   wire.Emit
}

func sendHeader(req *wire.Request) (http.Header, error) {
	header := http.Header{}
	if req.Busy != "" {
		header.Set(wire.HeaderBusy, string(req.Busy))
	}
	if req.Key != "" {
		if !httpguts.ValidHeaderFieldValue(req.Key) || strings.Trim(req.Key, " \t") != req.Key {
			return nil, fault.New(fault.ErrInvalidID, "the key does not fit in an HTTP header: it has a control character, or a space at one end")
		}
		header[headerKey] = []string{req.Key}
	}
	return header, nil
}

// post makes a call and returns its result.
func (c *Client) post(ctx context.Context, call *call) (json.RawMessage, error) {
	exchange, hangUp := context.WithCancel(ctx)
	defer hangUp()
	req, err := c.newRequest(exchange, call)
	if err != nil {
		return nil, err
	}
	resp, err := c.cfg.HTTP.Do(req)
	if err != nil {
		return nil, c.broken(ctx, call, err)
	}
	defer resp.Body.Close()
	c.noteFeatures(resp.Header)
	last, err := c.receive(ctx, call, resp)
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(drainTime, hangUp).Stop()
	_, _ = io.CopyN(io.Discard, resp.Body, drainBytes) // The outcome is known already.
	if last.Error != nil {
		return nil, c.refusal(last.Error)
	}
	return last.Result, nil
}

func (c *Client) newRequest(ctx context.Context, call *call) (*http.Request, error) {
	body, err := json.Marshal(call.body)
	if err != nil {
		return nil, fault.New(fault.ErrInvalidInput, "the request cannot be written as JSON: %w", err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL = c.at(call.route)
	for _, source := range c.cfg.Headers {
		header, err := source(ctx)
		if err != nil {
			return nil, fmt.Errorf("making the request's headers: %w", err)
		}
		if err := setHeaders(req.Header, header); err != nil {
			return nil, err
		}
	}
	req.Host = req.Header.Get("Host")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", eventStream) // Genkit's server matches it only exactly.
	maps.Copy(req.Header, call.header)
	return req, nil
}

// setHeaders quotes neither a value nor a bad name, which may be a whole header line.
func setHeaders(into, from http.Header) error {
	for name, values := range from {
		if !httpguts.ValidHeaderFieldName(name) {
			return fault.New(fault.ErrInvalidInput, "a header's name is empty, or has a space, a colon or another character that HTTP forbids")
		}
		into.Del(name)
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return fault.New(fault.ErrInvalidInput, "the value of the header %s has a line break or another control character", name)
			}
			into.Add(name, value)
		}
	}
	return nil
}
