package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/turnloop-go/turnloop/examples/internal/demotest"
)

func TestMain(m *testing.M) { demotest.Main(m) }

func TestASecondRunContinuesTheFirst(t *testing.T) {
	user := demotest.NewUser(t)
	assert.Equal(t, "Turn 1: you said \"Hello\".\n", user.Say(""))
	assert.Equal(t, "Turn 2: you said \"Hello\".\n", user.Say(""))
}
