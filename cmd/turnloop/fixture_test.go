package main

import (
	"context"
	"errors"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/internal/terminal"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
)

const (
	patience = 2 * time.Minute
	hostile  = "\x1b[2J\a\x7f\u009b\u202e\r"
)

// shop defines a model that pays for each word after "pay", hangs on "hang", fails
// on "fail" and echoes all else, and the options that make its tool wait for approval.
func shop(g *genkit.Genkit) []ai.GenerateOption {
	type payment struct {
		To string `json:"to"`
	}
	pay := genkit.DefineTool(g, "pay", "Pays.", func(_ *ai.ToolContext, in payment) (string, error) { return "paid " + in.To, nil })
	supports := &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, Tools: true}}
	model := genkit.DefineModelAction(g, "test/shop", supports, func(ctx context.Context, req *ai.ModelRequest, _ any, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
		last := req.Messages[len(req.Messages)-1]
		text := last.Text()
		var parts []*ai.Part
		switch {
		case last.Role == ai.RoleTool:
			for _, p := range last.Content {
				parts = append(parts, ai.NewTextPart("tool said "+terminal.Value(p.ToolResponse.Output)+";"))
			}
		case strings.HasPrefix(text, "pay "):
			for _, to := range strings.Fields(text)[1:] {
				parts = append(parts, ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Ref: to, Input: map[string]any{"to": to}}))
			}
		case strings.HasPrefix(text, "fail"):
			return nil, errors.New("broken by " + text)
		default:
			parts = []*ai.Part{ai.NewTextPart("re:" + text + " after " + req.Messages[0].Text())}
		}
		if stream != nil {
			_ = stream(ctx, &ai.ModelResponseChunk{Role: ai.RoleModel, Content: parts})
		}
		if text == "hang" {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return &ai.ModelResponse{Request: req, Message: ai.NewModelMessage(parts...), FinishReason: ai.FinishReasonStop}, nil
	})
	return []ai.GenerateOption{ai.WithModel(model), ai.WithTools(pay), ai.WithUse(&middleware.ToolApproval{})}
}

// shopAgent also keeps its last input in its custom state, an artifact and a slot.
func shopAgent(t *testing.T, name, owner string, st store.Store) *runtime.Agent[string] {
	t.Helper()
	g := genkit.Init(t.Context())
	model := flows.Model(g, shop(g)...)
	var opts []runtime.Option
	if owner != "" {
		opts = append(opts, runtime.WithOwner(func(context.Context) (string, error) { return owner, nil }))
	}
	return runtime.DefineCustomAgent(name, func(ctx context.Context, sess *sessionrunner.SessionRunner[string]) (*sessionrunner.AgentResult, error) {
		err := sess.Run(ctx, func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			if in.Message != nil {
				text := in.Message.Text()
				sess.UpdateCustom(func(string) string { return text })
				sess.AddArtifacts(&sessionrunner.Artifact{Name: "last.txt", Parts: []*ai.Part{ai.NewTextPart(text)}})
				assert.NoError(t, sessionrunner.NewSlot[string]("last").Set(turn.Session, text))
			}
			return model(ctx, in, turn)
		})
		return sess.Result(), err
	}, st, opts...)
}

// serveShop returns the URL of the agent "shop".
func serveShop(t *testing.T, st store.Store) string {
	t.Helper()
	agent := shopAgent(t, "shop", "", st)
	server := httptest.NewServer(agent.Handler())
	t.Cleanup(func() {
		assert.NoError(t, agent.Shutdown(context.Background()))
		server.Close()
	})
	return server.URL + "/agents/shop"
}

// talk is a session's turns.
type talk struct {
	admin.Ref
	texts []string
}

func say(agent, owner, id string, texts ...string) talk {
	return talk{admin.Ref{Agent: agent, Owner: owner, ID: id}, texts}
}

func fill(t *testing.T, st store.Store, talks ...talk) {
	t.Helper()
	for _, each := range talks {
		agent := shopAgent(t, each.Agent, each.Owner, st)
		c := agent.Chat(chat.WithSessionID(each.ID))
		for _, text := range each.texts {
			if _, err := c.Send(t.Context(), text); !strings.HasPrefix(text, "fail") {
				require.NoError(t, err)
			}
		}
		require.NoError(t, agent.Shutdown(t.Context()))
	}
}

// fileWith returns the path of a store that has these sessions.
func fileWith(t *testing.T, talks ...talk) string {
	t.Helper()
	path := newPath(t)
	st, err := boltstore.Open(path)
	require.NoError(t, err)
	fill(t, st, talks...)
	require.NoError(t, st.Close())
	return path
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "sessions.db") }

// filesBeside lists the directory of a path, hidden files too.
func filesBeside(t *testing.T, path string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	require.NoError(t, err)
	return files
}
