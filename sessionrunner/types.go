package sessionrunner

import aix "github.com/firebase/genkit/go/ai/exp"

// The types of Genkit's agent protocol.
type (
	// AgentInput is what a caller sends for one turn: a message, the answers to
	// interrupts, or neither, to retry a failed turn.
	AgentInput = aix.AgentInput
	// ToolResume answers interrupted tool requests.
	ToolResume = aix.ToolResume
	// AgentResult is what an invocation tells its caller.
	AgentResult = aix.AgentResult
	// AgentStreamChunk is one piece of a turn's stream.
	AgentStreamChunk = aix.AgentStreamChunk
	// Artifact is a named output of a session, such as a file.
	Artifact = aix.Artifact
	// FinishReason says how a turn ended.
	FinishReason = aix.AgentFinishReason
)

// The finish reasons. Only the runtime reports FinishReasonDetached.
const (
	FinishReasonStop        = aix.AgentFinishReasonStop
	FinishReasonLength      = aix.AgentFinishReasonLength
	FinishReasonBlocked     = aix.AgentFinishReasonBlocked
	FinishReasonInterrupted = aix.AgentFinishReasonInterrupted
	FinishReasonOther       = aix.AgentFinishReasonOther
	FinishReasonUnknown     = aix.AgentFinishReasonUnknown
	FinishReasonFailed      = aix.AgentFinishReasonFailed
	FinishReasonAborted     = aix.AgentFinishReasonAborted
	FinishReasonDetached    = aix.AgentFinishReasonDetached
)
