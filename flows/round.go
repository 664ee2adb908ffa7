package flows

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/firebase/genkit/go/ai"
)

// Keys of a tool request's metadata, as Genkit sets and reads them.
const (
	interruptKey       = "interrupt"
	resolvedKey        = "resolvedInterrupt"
	pendingOutputKey   = "pendingOutput"
	pendingContentKey  = "pendingContent"
	pendingMetadataKey = "pendingMetadata"
)

// What the model is told about a request that has no result.
const (
	notRun  = "This tool call was not run."
	unknown = "The outcome of this tool call is unknown: it may or may not have taken effect."
)

// toolID pairs a request with its response.
type toolID struct{ name, ref string }

func idOf(p *ai.Part) toolID {
	switch {
	case isRequest(p):
		return toolID{p.ToolRequest.Name, p.ToolRequest.Ref}
	case p.IsToolResponse() && p.ToolResponse != nil:
		return toolID{p.ToolResponse.Name, p.ToolResponse.Ref}
	}
	return toolID{}
}

func isRequest(p *ai.Part) bool { return p.IsToolRequest() && p.ToolRequest != nil }

func isFinished(request *ai.Part) bool {
	_, ok := request.Metadata[pendingOutputKey]
	return ok
}

func find(parts []*ai.Part, id toolID) *ai.Part {
	if i := slices.IndexFunc(parts, func(p *ai.Part) bool { return idOf(p) == id }); i >= 0 {
		return parts[i]
	}
	return nil
}

func lastOfRole(messages []*ai.Message, role ai.Role) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == role {
			return i
		}
	}
	return -1
}

// unanswered returns the first message's requests that have no response before
// the model speaks again.
func unanswered(tail []*ai.Message) (requests []*ai.Part) {
	for _, p := range tail[0].Content {
		if isRequest(p) && responseTo(p, tail[1:]) == nil {
			requests = append(requests, p)
		}
	}
	return requests
}

func responseTo(request *ai.Part, later []*ai.Message) *ai.Part {
	for _, m := range later {
		if m.Role == ai.RoleModel {
			break
		}
		if response := find(m.Content, idOf(request)); response.IsToolResponse() {
			return response
		}
	}
	return nil
}

// interrupts returns the requests that a history is paused on.
func interrupts(history []*ai.Message) []*ai.Part {
	i := lastOfRole(history, ai.RoleModel)
	if i < 0 {
		return nil
	}
	return slices.DeleteFunc(unanswered(history[i:]), func(p *ai.Part) bool { return !p.IsInterrupt() || isFinished(p) })
}

// finish keeps a result on its request, where Genkit's resume looks for it.
func finish(request *ai.Part, result *ai.MultipartToolResponse) {
	resolve(request)
	request.Metadata[pendingOutputKey] = result.Output
	if len(result.Content) > 0 {
		request.Metadata[pendingContentKey] = result.Content
	}
	if len(result.Metadata) > 0 {
		request.Metadata[pendingMetadataKey] = result.Metadata
	}
}

// resolve gives a request metadata of its own, in which it is no interrupt.
func resolve(request *ai.Part) {
	metadata := map[string]any{}
	maps.Copy(metadata, request.Metadata)
	if request.IsInterrupt() {
		metadata[resolvedKey] = metadata[interruptKey]
	}
	delete(metadata, interruptKey)
	request.Metadata = metadata
}

func resultOf(response *ai.Part) *ai.MultipartToolResponse {
	return &ai.MultipartToolResponse{Output: response.ToolResponse.Output, Content: response.ToolResponse.Content, Metadata: response.Metadata}
}

func noResult(why string) *ai.MultipartToolResponse {
	return &ai.MultipartToolResponse{Output: map[string]any{"error": why}}
}

// closeRequest returns the response that ends a request, and takes its marks off.
func closeRequest(request *ai.Part) *ai.Part {
	switch {
	case isFinished(request):
		resolve(request)
	case request.IsInterrupt():
		finish(request, noResult(notRun))
	default:
		finish(request, noResult(unknown))
	}
	response := ai.NewResponseForToolRequest(request, request.Metadata[pendingOutputKey])
	response.Metadata, _ = request.Metadata[pendingMetadataKey].(map[string]any)
	// Storage has turned the parts into plain JSON values. Anything else there is no content.
	if data, err := json.Marshal(request.Metadata[pendingContentKey]); err == nil {
		var content []*ai.Part
		if json.Unmarshal(data, &content) == nil {
			response.ToolResponse.Content = content
		}
	}
	for _, key := range []string{pendingOutputKey, pendingContentKey, pendingMetadataKey} {
		delete(request.Metadata, key)
	}
	return response
}

// closeRounds gives every unanswered request a response right after its message,
// as providers demand. It changes the messages, and reports whether it had to.
func closeRounds(history []*ai.Message) (_ []*ai.Message, changed bool) {
	for i := 0; i < len(history); i++ {
		if history[i].Role != ai.RoleModel {
			continue
		}
		open := unanswered(history[i:])
		if len(open) == 0 {
			continue
		}
		if i+1 == len(history) || history[i+1].Role != ai.RoleTool {
			history = slices.Insert(history, i+1, &ai.Message{Role: ai.RoleTool})
		}
		for _, request := range open {
			history[i+1].Content = append(history[i+1].Content, closeRequest(request))
		}
		sortAs(history[i].Content, history[i+1].Content)
		changed = true
	}
	return history, changed
}

// sortAs puts responses in the order of their requests, which is all that pairs
// them for Gemini and Ollama.
func sortAs(requests, responses []*ai.Part) {
	place := func(response *ai.Part) int {
		if i := slices.IndexFunc(requests, func(p *ai.Part) bool { return isRequest(p) && idOf(p) == idOf(response) }); i >= 0 {
			return i
		}
		return len(requests)
	}
	slices.SortStableFunc(responses, func(a, b *ai.Part) int { return place(a) - place(b) })
}

// cloneMessage also copies the parts, which Message.Clone shares.
func cloneMessage(m *ai.Message) *ai.Message {
	m = m.Clone()
	for i, p := range m.Content {
		m.Content[i] = p.Clone()
	}
	return m
}
