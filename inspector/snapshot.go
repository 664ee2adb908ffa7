package inspector

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/turnloop-go/turnloop/admin"
)

const messagesPerPage = 40

func (h *handler) snapshot(ctx context.Context, params url.Values) (*admin.Snapshot, error) {
	return h.admin.Snapshot(ctx, refOf(params), params.Get("snapshot"))
}

type messagePage struct {
	Total    int           `json:"total"`
	Messages []messageView `json:"messages"`
}

// messages returns the page of the conversation that ends at "before", with
// long parts clipped, or else the one message at "whole", in full.
func (h *handler) messages(ctx context.Context, params url.Values) (any, error) {
	s, err := h.snapshot(ctx, params)
	if err != nil {
		return nil, err
	}
	total := len(s.Messages)
	if params.Has("whole") && total > 0 {
		i, err := position(params, "whole", total-1)
		if err != nil {
			return nil, err
		}
		return messagePage{total, messageViews(s.Messages, i, i+1)}, nil
	}
	end, err := position(params, "before", total)
	if err != nil {
		return nil, err
	}
	return messagePage{total, clip(messageViews(s.Messages, max(0, end-messagesPerPage), end))}, nil
}

type slotView struct {
	Name string `json:"name"`
	JSON string `json:"json"`
}

type stateView struct {
	Custom string     `json:"custom"`
	Slots  []slotView `json:"slots"`
}

func (h *handler) state(ctx context.Context, params url.Values) (any, error) {
	s, err := h.snapshot(ctx, params)
	if err != nil {
		return nil, err
	}
	view := stateView{Slots: []slotView{}}
	if len(s.State) > 0 {
		view.Custom = jsonText(s.State)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Slots)) {
		view.Slots = append(view.Slots, slotView{name, jsonText(s.Slots[name])})
	}
	return view, nil
}

type artifactView struct {
	Name     string     `json:"name"`
	Parts    []partView `json:"parts"`
	Metadata string     `json:"metadata,omitempty"`
}

func (h *handler) artifacts(ctx context.Context, params url.Values) (any, error) {
	s, err := h.snapshot(ctx, params)
	if err != nil {
		return nil, err
	}
	views := make([]artifactView, len(s.Artifacts))
	for i, a := range s.Artifacts {
		views[i] = artifactView{a.Name, partViews(a.Parts, nil), metadataText(a.Metadata)}
	}
	return views, nil
}
