package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/turnloop-go/turnloop/internal/codec"
	"github.com/turnloop-go/turnloop/internal/exact"
	"github.com/turnloop-go/turnloop/internal/terminal"
)

// These types are Genkit's JSON, with extra fields for what that would lose. They
// are our own so that a release of Genkit cannot change the format.

type message struct {
	Role     string         `json:"role"`
	Content  []*part        `json:"content"`
	Metadata map[string]any `json:"metadata,omitempty"`
	binary
}

type artifact struct {
	Name     string         `json:"name,omitempty"`
	Parts    []*part        `json:"parts"`
	Metadata map[string]any `json:"metadata,omitempty"`
	binary
}

type part struct {
	Text         *string        `json:"text,omitempty"`
	Reasoning    *string        `json:"reasoning,omitempty"`
	Media        *media         `json:"media,omitempty"`
	Data         any            `json:"data,omitempty"`
	ToolRequest  *toolRequest   `json:"toolRequest,omitempty"`
	ToolResponse *toolResponse  `json:"toolResponse,omitempty"`
	Resource     *resource      `json:"resource,omitempty"`
	Custom       map[string]any `json:"custom,omitempty"`
	Metadata     map[string]any `json:"metadata,omitempty"`

	Kind        string  `json:"kind,omitempty"`        // Unless the fields imply it.
	ContentType *string `json:"contentType,omitempty"` // Unless it is the kind's usual one.
}

type media struct {
	ContentType string `json:"contentType,omitempty"`
	URL         string `json:"url"`
}

type toolRequest struct {
	Name    string `json:"name"`
	Ref     string `json:"ref,omitempty"`
	Input   any    `json:"input,omitempty"`
	Partial bool   `json:"partial,omitempty"`
}

type toolResponse struct {
	Name    string  `json:"name"`
	Ref     string  `json:"ref,omitempty"`
	Output  any     `json:"output,omitempty"`
	Content []*part `json:"content,omitempty"`
}

type resource struct {
	URI string `json:"uri"`
}

var kindNames = []string{
	ai.PartText: "text", ai.PartMedia: "media", ai.PartData: "data", ai.PartToolRequest: "toolRequest",
	ai.PartToolResponse: "toolResponse", ai.PartCustom: "custom", ai.PartReasoning: "reasoning", ai.PartResource: "resource",
}

func (j *part) impliedKind() ai.PartKind {
	switch {
	case j.Media != nil:
		return ai.PartMedia
	case j.ToolRequest != nil:
		return ai.PartToolRequest
	case j.ToolResponse != nil:
		return ai.PartToolResponse
	case j.Resource != nil:
		return ai.PartResource
	case j.Reasoning != nil:
		return ai.PartReasoning
	case j.Text == nil && j.Data != nil:
		return ai.PartData
	case j.Text == nil && j.Custom != nil:
		return ai.PartCustom
	}
	return ai.PartText
}

// usualType is the content type that Genkit's constructors give a kind of part.
func usualType(kind ai.PartKind) string {
	if kind == ai.PartText || kind == ai.PartReasoning {
		return "plain/text"
	}
	return ""
}

func partsOf(parts []*ai.Part) []*part {
	out := make([]*part, len(parts))
	for i, p := range parts {
		j := &part{Data: p.Data, Custom: p.Custom, Metadata: p.Metadata}
		switch {
		case p.Kind == ai.PartMedia:
			j.Media = &media{ContentType: p.ContentType, URL: p.Text}
		case p.Kind == ai.PartReasoning:
			j.Reasoning = &p.Text
		case p.Kind == ai.PartText || p.Text != "":
			j.Text = &p.Text
		}
		if r := p.ToolRequest; r != nil {
			j.ToolRequest = &toolRequest{Name: r.Name, Ref: r.Ref, Input: r.Input, Partial: r.Partial}
		}
		if r := p.ToolResponse; r != nil {
			j.ToolResponse = &toolResponse{Name: r.Name, Ref: r.Ref, Output: r.Output, Content: partsOf(r.Content)}
		}
		if p.Resource != nil {
			j.Resource = &resource{URI: p.Resource.Uri}
		}
		if j.impliedKind() != p.Kind {
			j.Kind = kindNames[p.Kind]
		}
		if j.Media == nil && p.ContentType != usualType(p.Kind) {
			j.ContentType = &p.ContentType
		}
		out[i] = j
	}
	return out
}

func genkitParts(parts []*part) (_ []*ai.Part, err error) {
	out := make([]*ai.Part, len(parts))
	for i, j := range parts {
		if out[i], err = j.genkit(); err != nil {
			return nil, fmt.Errorf("part %d: %w", i, err)
		}
	}
	return out, nil
}

func (j *part) genkit() (_ *ai.Part, err error) {
	if j == nil {
		return nil, errors.New("it is null")
	}
	p := &ai.Part{Kind: j.impliedKind(), Data: j.Data, Custom: j.Custom, Metadata: j.Metadata}
	if j.Kind != "" {
		if p.Kind = ai.PartKind(slices.Index(kindNames, j.Kind)); p.Kind < 0 {
			return nil, fmt.Errorf("%.40q is not a kind of part", j.Kind)
		}
	}
	p.ContentType = usualType(p.Kind)
	switch {
	case count(j.Media != nil, j.Reasoning != nil, j.Text != nil) > 1:
		return nil, errors.New("it has more than one of text, reasoning and media")
	case p.Kind == ai.PartText && j.Text == nil:
		return nil, errors.New("it has no text, nor any other content")
	case j.Media != nil:
		p.Text, p.ContentType = j.Media.URL, j.Media.ContentType
	case j.Reasoning != nil:
		p.Text = *j.Reasoning
	case j.Text != nil:
		p.Text = *j.Text
	}
	if j.ContentType != nil {
		p.ContentType = *j.ContentType
	}
	if r := j.ToolRequest; r != nil {
		p.ToolRequest = &ai.ToolRequest{Name: r.Name, Ref: r.Ref, Input: r.Input, Partial: r.Partial}
	}
	if r := j.ToolResponse; r != nil {
		p.ToolResponse = &ai.ToolResponse{Name: r.Name, Ref: r.Ref, Output: r.Output}
		p.ToolResponse.Content, err = genkitParts(r.Content)
	}
	if j.Resource != nil {
		p.Resource = &ai.ResourcePart{Uri: j.Resource.URI}
	}
	return p, err
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

// messageJSON converts a stored message.
func messageJSON(item string) (json.RawMessage, error) {
	m, err := codec.DecodeMessage(item)
	if err != nil {
		return nil, err
	}
	j := message{Role: string(m.Role), Content: partsOf(m.Content), Metadata: m.Metadata}
	j.note(j.leaves)
	return marshal(j)
}

// artifactJSON converts a stored artifact.
func artifactJSON(item string) (json.RawMessage, error) {
	all, err := codec.DecodeArtifacts([]string{item})
	if err != nil {
		return nil, err
	}
	j := artifact{Name: all[0].Name, Parts: partsOf(all[0].Parts), Metadata: all[0].Metadata}
	j.note(j.leaves)
	return marshal(j)
}

// storedMessage is the reverse of [messageJSON].
func storedMessage(data []byte) (string, error) {
	var j message
	if err := unmarshal(data, &j); err != nil {
		return "", err
	}
	if err := j.restore(j.leaves); err != nil {
		return "", err
	}
	parts, err := genkitParts(j.Content)
	if err != nil {
		return "", err
	}
	return codec.EncodeMessage(&ai.Message{Role: ai.Role(j.Role), Content: parts, Metadata: j.Metadata}, "")
}

// storedArtifact is the reverse of [artifactJSON].
func storedArtifact(data []byte) (string, error) {
	var j artifact
	if err := unmarshal(data, &j); err != nil {
		return "", err
	}
	if err := j.restore(j.leaves); err != nil {
		return "", err
	}
	parts, err := genkitParts(j.Parts)
	if err != nil {
		return "", err
	}
	return codec.EncodeArtifact(&aix.Artifact{Name: j.Name, Parts: parts, Metadata: j.Metadata})
}

// marshal leaves <, > and & as they are, for people to read, and escapes what a terminal would obey.
func marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return terminal.EscapeJSON(bytes.TrimSuffix(b.Bytes(), []byte("\n"))), err
}

// unmarshal reads an object strictly, and words its errors without Go's types.
func unmarshal(data []byte, v any) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return errors.New("it is not a JSON object")
	}
	err := exact.UnmarshalStrict(data, v)
	if mistyped := new(json.UnmarshalTypeError); errors.As(err, &mistyped) {
		return fmt.Errorf("the field %.100q cannot be a JSON %.40s", mistyped.Field, mistyped.Value)
	}
	return err
}
