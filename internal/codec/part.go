package codec

import (
	"errors"
	"fmt"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/internal/exact"
)

// Which optional fields follow a part's text. These are stored: never renumber them.
const (
	hasData byte = 1 << iota
	hasToolRequest
	hasToolResponse
	hasResource
	hasCustom
	hasMetadata
	isPartialRequest
)

func appendParts(b []byte, parts []*ai.Part, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	b = AppendInt(b, len(parts))
	for i, p := range parts {
		if b, err = appendPart(b, p, depth); err != nil {
			return nil, under(fmt.Sprintf("[%d]", i), err)
		}
	}
	return b, nil
}

func appendPart(b []byte, p *ai.Part, depth int) (_ []byte, err error) {
	if err := checkPart(p); err != nil {
		return nil, err
	}
	b = append(b, byte(p.Kind), fieldsOf(p))
	b = AppendString(AppendString(b, p.ContentType), p.Text)
	if p.Data != nil {
		if b, err = appendValue(b, p.Data, depth); err != nil {
			return nil, exact.Under(".data", err)
		}
	}
	if req := p.ToolRequest; req != nil {
		if b, err = appendValue(AppendString(AppendString(b, req.Name), req.Ref), req.Input, depth); err != nil {
			return nil, exact.Under(".toolRequest.input", err)
		}
	}
	if resp := p.ToolResponse; resp != nil {
		if b, err = appendValue(AppendString(AppendString(b, resp.Name), resp.Ref), resp.Output, depth); err != nil {
			return nil, exact.Under(".toolResponse.output", err)
		}
		if b, err = appendParts(b, resp.Content, depth+1); err != nil {
			return nil, under(".toolResponse.content", err)
		}
	}
	if p.Resource != nil {
		b = AppendString(b, p.Resource.Uri)
	}
	if len(p.Custom) > 0 {
		if b, err = appendObject(b, p.Custom, depth); err != nil {
			return nil, exact.Under(".custom", err)
		}
	}
	if len(p.Metadata) > 0 {
		if b, err = appendObject(b, p.Metadata, depth); err != nil {
			return nil, exact.Under(".metadata", err)
		}
	}
	return b, nil
}

func checkPart(p *ai.Part) error {
	switch {
	case p == nil:
		return errors.New("the part is nil")
	case p.Kind < ai.PartText || p.Kind > ai.PartResource:
		return fmt.Errorf("the part has the unknown kind %d", p.Kind)
	case p.IsToolRequest() && p.ToolRequest == nil, p.IsToolResponse() && p.ToolResponse == nil, p.IsResource() && p.Resource == nil:
		return errors.New("the part lacks the field that its kind needs")
	}
	return nil
}

func fieldsOf(p *ai.Part) byte {
	return flag(hasData, p.Data != nil) |
		flag(hasToolRequest, p.ToolRequest != nil) |
		flag(hasToolResponse, p.ToolResponse != nil) |
		flag(hasResource, p.Resource != nil) |
		flag(hasCustom, len(p.Custom) > 0) |
		flag(hasMetadata, len(p.Metadata) > 0) |
		flag(isPartialRequest, p.ToolRequest != nil && p.ToolRequest.Partial)
}

func flag(bit byte, set bool) byte {
	if set {
		return bit
	}
	return 0
}

// slab hands out parts from larger allocations, since a long history would
// otherwise spend its time in the allocator.
type slab struct {
	parts    []ai.Part
	pointers []*ai.Part
	expected int // How many more parts are likely to be taken.
}

func (s *slab) take(n int) []*ai.Part {
	if n > len(s.parts) {
		size := max(n, s.expected)
		s.parts, s.pointers = make([]ai.Part, size), make([]*ai.Part, size)
	}
	taken := s.pointers[:n:n]
	for i := range taken {
		taken[i] = &s.parts[i]
	}
	s.parts, s.pointers = s.parts[n:], s.pointers[n:]
	return taken
}

func (r *Reader) parts(s *slab, depth int) []*ai.Part {
	n := r.Count()
	if depth > maxDepth {
		r.Fail()
	}
	if n == 0 || r.bad {
		return nil
	}
	parts := s.take(n)
	for _, p := range parts {
		if r.part(p, s, depth); r.bad {
			return nil
		}
	}
	return parts
}

func (r *Reader) part(p *ai.Part, s *slab, depth int) {
	p.Kind = ai.PartKind(r.Byte())
	fields := r.Byte()
	p.ContentType, p.Text = r.Text(), r.Text()
	if fields&hasData != 0 {
		p.Data = r.value(depth)
	}
	if fields&hasToolRequest != 0 {
		p.ToolRequest = &ai.ToolRequest{Name: r.Text(), Ref: r.Text(), Input: r.value(depth), Partial: fields&isPartialRequest != 0}
	}
	if fields&hasToolResponse != 0 {
		p.ToolResponse = &ai.ToolResponse{Name: r.Text(), Ref: r.Text(), Output: r.value(depth), Content: r.parts(s, depth+1)}
	}
	if fields&hasResource != 0 {
		p.Resource = &ai.ResourcePart{Uri: r.Text()}
	}
	if fields&hasCustom != 0 {
		p.Custom = r.object(depth)
	}
	if fields&hasMetadata != 0 {
		p.Metadata = r.object(depth)
	}
	if checkPart(p) != nil {
		r.Fail()
	}
}
