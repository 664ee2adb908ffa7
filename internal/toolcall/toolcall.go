package toolcall

import (
	"math"
	"slices"
	"strconv"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/internal/codec"
)

// Keys of a tool request's metadata, as Genkit sets them.
const (
	interruptKey = "interrupt"
	resolvedKey  = "resolvedInterrupt"
	finishedKey  = "pendingOutput" // The tool finished while another one paused.
)

// How far back [Find] looks. Nearby keeps a long history without model messages
// from being searched on every turn.
const (
	Nearby   = 64
	Anywhere = math.MaxInt
)

// ID names the request that a tool request or response belongs to, or is "".
func ID(p *ai.Part) string {
	switch {
	case p.IsToolRequest() && p.ToolRequest != nil:
		return strconv.Quote(p.ToolRequest.Name) + p.ToolRequest.Ref
	case p.IsToolResponse() && p.ToolResponse != nil:
		return strconv.Quote(p.ToolResponse.Name) + p.ToolResponse.Ref
	}
	return ""
}

// Pause is the last model message of a history, when some of its tool requests
// have no response.
type Pause struct {
	Index   int
	Message *ai.Message
	// Open are those requests that can still be answered. They are parts of Message.
	Open []*ai.Part
}

// Find looks among the last reach encoded messages. It returns nil if there is no pause.
func Find(items []string, reach int) *Pause {
	for i := len(items) - 1; i >= 0 && len(items)-i <= reach; i-- {
		if codec.Role(items[i]) != ai.RoleModel {
			continue
		}
		tail, err := codec.DecodeMessages(items[i:])
		if err != nil {
			return nil // Reading the history reports the damage.
		}
		if waiting := unanswered(tail); len(waiting) > 0 {
			return &Pause{Index: i, Message: tail[0], Open: slices.DeleteFunc(waiting, isSettled)}
		}
		break
	}
	return nil
}

// Open returns the requests of the last model message that can still be answered.
func Open(messages []*ai.Message) []*ai.Part {
	for i, m := range slices.Backward(messages) {
		if m != nil && m.Role == ai.RoleModel {
			return slices.DeleteFunc(unanswered(messages[i:]), isSettled)
		}
	}
	return nil
}

// unanswered returns the first message's requests that no later message responds to.
func unanswered(tail []*ai.Message) (requests []*ai.Part) {
	for _, p := range tail[0].Content {
		if id := ID(p); id != "" && p.IsToolRequest() && !Responded(tail[1:], id) {
			requests = append(requests, p)
		}
	}
	return requests
}

// Responded reports whether the messages hold a response to a request.
func Responded(messages []*ai.Message, id string) bool {
	return slices.ContainsFunc(messages, func(m *ai.Message) bool {
		return m != nil && slices.ContainsFunc(m.Content, func(p *ai.Part) bool { return p.IsToolResponse() && ID(p) == id })
	})
}

func isSettled(request *ai.Part) bool {
	_, resolved := request.Metadata[resolvedKey]
	_, finished := request.Metadata[finishedKey]
	return finished || resolved && !request.IsInterrupt()
}

// Resolve marks a request as answered, the way Genkit does.
func Resolve(request *ai.Part) {
	if request.Metadata == nil {
		request.Metadata = map[string]any{}
	}
	request.Metadata[resolvedKey] = true
	if request.IsInterrupt() {
		request.Metadata[resolvedKey] = request.Metadata[interruptKey]
	}
	delete(request.Metadata, interruptKey)
}

// Is reports whether an encoded message is the paused one, whatever a resume
// has done to its metadata.
func (p *Pause) Is(item string) bool {
	if codec.Role(item) != ai.RoleModel {
		return false
	}
	m, err := codec.DecodeMessage(item)
	return err == nil && slices.Equal(requestIDs(m), requestIDs(p.Message))
}

func requestIDs(m *ai.Message) (ids []string) {
	for _, p := range m.Content {
		if p.IsToolRequest() {
			ids = append(ids, ID(p))
		}
	}
	return ids
}
