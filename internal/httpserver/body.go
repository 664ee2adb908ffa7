package httpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/turnloop-go/turnloop/internal/fault"
	"github.com/turnloop-go/turnloop/internal/wire"
)

// errBodyTooLarge is the one refusal whose HTTP code, 413, is not its status's.
var errBodyTooLarge = fault.ErrTooLarge.Subtype("the body is too large")

// envelope is the body of every request.
type envelope struct {
	Data json.RawMessage `json:"data"`
	Init json.RawMessage `json:"init"`
}

func (s *server) readEnvelope(w http.ResponseWriter, r *http.Request) (envelope, error) {
	body, err := readBody(w, r, int64(s.MaxBodyBytes))
	if err != nil {
		return envelope{}, err
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	switch {
	case len(body) == 0 && r.Header.Get(wire.HeaderStreamID) != "":
		return envelope{}, nil // Rejoining a stream needs no more.
	case !utf8.Valid(body):
		return envelope{}, invalidBody("it is not valid UTF-8")
	case nestsPast(body, s.MaxJSONDepth):
		return envelope{}, fault.New(fault.ErrTooLarge, "the request's JSON is nested too deeply: the limit is a depth of %d", s.MaxJSONDepth)
	case !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
		return envelope{}, invalidBody(`it must be a JSON object, as in {"data": ...}`)
	}
	var e envelope
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&e); err != nil {
		return envelope{}, invalidBody(strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return envelope{}, invalidBody("there is more after its JSON object")
	}
	return e, nil
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		w.Header().Set("Connection", "close") // Or net/http would read on before it answers.
		return nil, fault.New(errBodyTooLarge, "the request's body is too large: it has %d bytes, and the limit is %d", r.ContentLength, limit)
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, invalidBody("it has a Content-Encoding; send it uncompressed")
	}
	if r.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if past := new(http.MaxBytesError); errors.As(err, &past) {
		return nil, fault.New(errBodyTooLarge, "the request's body is too large: the limit is %d bytes", past.Limit)
	} else if err != nil {
		return nil, fault.Caused(fault.ErrInvalidInput, err, "the request's body could not be read to its end")
	}
	return body, nil
}

func invalidBody(why string) error {
	return fault.New(fault.ErrInvalidInput, "invalid request body: %.200s", why)
}

// nestsPast reports that objects and arrays go deeper than the limit.
func nestsPast(text []byte, limit int) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			if depth++; depth > limit {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}
