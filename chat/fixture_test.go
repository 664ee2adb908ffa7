package chat_test

import (
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

type (
	input   = sessionrunner.AgentInput
	result  = sessionrunner.TurnResult
	notes   = sample.Notes
	session = sessionrunner.SessionRunner[notes]
)
