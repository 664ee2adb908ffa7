package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/agenttest"
	"github.com/turnloop-go/turnloop/examples/internal/demotest"
	"github.com/turnloop-go/turnloop/sessionrunner"
)

func TestMain(m *testing.M) { demotest.Main(m) }

func TestALaterRunGoesOn(t *testing.T) {
	t.Parallel()
	u := demotest.NewUser(t)
	assert.Empty(t, u.Say(""))
	assert.Equal(t, "Restored 0 messages.\nHELLO  THERE\nCAFÉ\n", u.Say("hello  there\ncafé\n"))
	assert.Equal(t, "Restored 4 messages.\nAGAIN\n", u.Say("again\n"))
	assert.Equal(t, "Restored 6 messages.\n", u.Say(""))
	files, err := os.ReadDir(u.Dir)
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestADamagedFileIsKept(t *testing.T) {
	t.Parallel()
	u := demotest.NewUser(t)
	path := filepath.Join(u.Dir, "parrot.json")
	u.Say("hello\n")
	good, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, bad := range []string{string(good[:len(good)/2]), "", "notes", "null", `{"name":"another program's"}`} {
		require.NoError(t, os.WriteFile(path, []byte(bad), 0o600))
		stdout, stderr, status := u.Try("hi\n")
		assert.Empty(t, stdout, bad)
		assert.Contains(t, stderr, "parrot.json is damaged", bad)
		assert.Equal(t, 1, status, bad)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, bad, string(after))
	}
}

func TestAFileThatCannotBeWrittenIsReportedFirst(t *testing.T) {
	t.Parallel()
	stdout, stderr, status := demotest.NewUser(t).Try("hi\n", "-file", filepath.Join("nowhere", "parrot.json"))
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, "cannot save")
	assert.Equal(t, 1, status)
}

func TestWordsAreStreamedAndOtherPartsKept(t *testing.T) {
	t.Parallel()
	text, picture := ai.NewTextPart, ai.NewMediaPart("image/png", "data:image/png;base64,abcd")
	in := &sessionrunner.AgentInput{Message: ai.NewUserMessage(text("look  at\nthis"), picture)}
	var streamed, replied []*ai.Part
	for chunk, err := range agenttest.Handler(t, parrot).SendInputStream(t.Context(), in) {
		require.NoError(t, err)
		if chunk.Response != nil {
			replied = chunk.Response.Message.Content
		} else {
			streamed = append(streamed, chunk.Model.Content...)
		}
	}
	assert.Equal(t, []*ai.Part{text("LOOK  "), text("AT\n"), text("THIS"), picture}, streamed)
	assert.Equal(t, []*ai.Part{text("LOOK  AT\nTHIS"), picture}, replied)
}
