package swarm

import (
	"context"
	"fmt"
	"time"

	"github.com/firebase/genkit/go/ai"
)

// Node is a member of a swarm.
type Node struct {
	// ID is unique in the swarm. Updates merge in the byte order of IDs.
	ID    string
	Think Func
	// Timeout limits one call of Think. The default is the swarm's.
	Timeout time.Duration
}

// Func is what a node does in one step. An error or a panic fails the run. At the
// timeout its context ends; if it goes on, the swarm does not wait for it.
type Func = func(ctx context.Context, view View) (Update, error)

// View is what a node sees in one step. All of it is the node's own copy.
type View struct {
	Node      string
	Objective string
	Step      int       // From 0.
	Now       time.Time // In UTC, and the same for every node of the step.
	State     State     // As the step before left it.
	// Mail is what the step before sent to this node, in the order of its senders.
	Mail []Message
	// Past is what this node has read and sent in earlier steps, oldest first.
	Past []Message
	// History is the conversation, the turn's input included. It is nil in [Swarm.Run].
	History []*ai.Message
	// Key is an idempotency key for outside services: it is the same if a crash
	// makes the node repeat this step. It is "" in [Swarm.Run].
	Key string
}

// Update is what a node has to say in one step. The zero Update does nothing.
type Update struct {
	Messages []Message
	// Writes go into the state, each through its key's [Reducer]. They are copied as JSON.
	Writes map[string]any
	// Halt ends the node's part in the run. The rest of this update still counts.
	Halt bool
}

// Kind says what a message is. All kinds travel as mail.
type Kind string

// The kinds of message.
const (
	Thought Kind = "thought"
	Tool    Kind = "tool"   // What a tool did or found.
	Answer  Kind = "answer" // A line of the final answer.
)

func (k Kind) valid() bool { return k == Thought || k == Tool || k == Answer }

// Message is mail from a node, which arrives in the next step.
type Message struct {
	Kind Kind   `json:"kind"` // Thought if empty.
	Text string `json:"text"`
	// To names one of the sender's successors. If empty, all of them get the message.
	To string `json:"to,omitempty"`
	// The swarm sets From and Step.
	From string `json:"from"`
	Step int    `json:"step"`
}

// OnMail makes a node do nothing until it has mail, so that it sits out step 0.
// It panics if think is nil.
func OnMail(think Func) Func {
	if think == nil {
		panic("turnloop: swarm.OnMail was given a nil function")
	}
	return func(ctx context.Context, view View) (Update, error) {
		if len(view.Mail) == 0 {
			return Update{}, nil
		}
		return think(ctx, view)
	}
}

// NodeError is a node's failure. If several fail in one step, the run's error
// joins theirs in the order of their IDs.
type NodeError struct {
	Node string
	Step int
	Err  error
}

func (e *NodeError) Error() string {
	return fmt.Sprintf("swarm: node %q failed in step %d: %v", e.Node, e.Step, e.Err)
}

// Unwrap returns the cause.
func (e *NodeError) Unwrap() error { return e.Err }
