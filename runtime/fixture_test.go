package runtime_test

import (
	"github.com/turnloop-go/turnloop/internal/testrig/sample"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

type (
	input   = sessionrunner.AgentInput
	turn    = sessionrunner.TurnContext
	result  = sessionrunner.TurnResult
	notes   = sample.Notes
	session = sessionrunner.SessionRunner[notes]
)
