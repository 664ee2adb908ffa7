package compat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// big is the first integer that a float64 cannot hold.
const big int64 = 9007199254740993

type ledger struct {
	Total   int64    `json:"total"`
	Terms   string   `json:"terms"`
	Entries []string `json:"entries"`
}

var counter = sessionrunner.NewSlot[int64]("counter")

// clerk obeys the first word of a message. It uses no model, so it always writes the same.
type clerk struct {
	charge    func(key string) string   // The body of a job's step.
	afterStep func(ctx context.Context) // Where a worker can die.
}

func (c clerk) turn(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
	sess := turn.Session
	if in.Resume != nil {
		sess.AddMessages(ai.NewMessage(ai.RoleTool, nil, in.Resume.Respond...))
		return say(sess, "paid: %v", in.Resume.Respond[0].ToolResponse.Output)
	}
	verb, rest, _ := strings.Cut(in.Message.Text(), " ")
	switch verb {
	case "parts":
		sess.AddMessages(everyPart()...)
		return say(sess, "that is all")
	case "note":
		return note(ctx, in, turn, rest)
	case "recall":
		return recall(ctx, sess)
	case "slide":
		sess.SetMessages(sess.LastMessages(2))
		return say(sess, "slid")
	case "ask":
		request := ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Ref: rest, Input: map[string]any{"cents": big}})
		request.Metadata = map[string]any{"interrupt": map[string]any{"why": "large"}}
		sess.AddMessages(ai.NewMessage(ai.RoleModel, nil, request))
		return &sessionrunner.TurnResult{FinishReason: sessionrunner.FinishReasonInterrupted}, nil
	case "fail":
		sess.AddMessages(ai.NewModelTextMessage("half done"))
		return &sessionrunner.TurnResult{}, status.PublicErrorf(status.ErrFailedPrecondition, "the till is shut")
	case "whisper":
		return &sessionrunner.TurnResult{Reply: ai.NewModelTextMessage("off the record")}, nil
	case "job":
		receipt, err := sessionrunner.Step(ctx, "charge", func(_ context.Context, key string) (string, error) { return c.charge(key), nil })
		if err != nil {
			return nil, err
		}
		c.afterStep(ctx)
		if err := sess.SendText(ctx, "working"); err != nil {
			return nil, err
		}
		return say(sess, "%s: %s", rest, receipt)
	}
	return nil, fmt.Errorf("the clerk cannot %q", verb)
}

func say(sess *sessionrunner.Session, format string, args ...any) (*sessionrunner.TurnResult, error) {
	sess.AddMessages(ai.NewModelTextMessage(fmt.Sprintf(format, args...)))
	return &sessionrunner.TurnResult{}, nil
}

// note changes the custom state at both ends, two artifacts, a slot and a scoped slot.
func note(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext, entry string) (*sessionrunner.TurnResult, error) {
	sess, err := sessionrunner.FromContext[ledger](ctx)
	if err != nil {
		return nil, err
	}
	sess.UpdateCustom(func(l ledger) ledger {
		if l.Total == 0 {
			l.Total, l.Terms = big-2, filler("clause", 100)
		}
		l.Total, l.Entries = l.Total+2, append(l.Entries, entry)
		return l
	})
	sess.AddArtifacts(
		&sessionrunner.Artifact{Name: "latest.md", Parts: []*ai.Part{ai.NewTextPart(filler("line", 12) + entry)}, Metadata: map[string]any{"serial": big}},
		&sessionrunner.Artifact{Name: entry + ".png", Parts: []*ai.Part{ai.NewMediaPart("image/png", "data:image/png;base64,AAEC")}},
	)
	if err := count(sess.Session, big); err != nil {
		return nil, err
	}
	return sessionrunner.Scope("drawer", nil, func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		if err := count(turn.Session, 1); err != nil {
			return nil, err
		}
		return say(turn.Session, "noted %s", entry)
	})(ctx, in, turn)
}

func count(sess *sessionrunner.Session, first int64) error {
	n, err := counter.Get(sess)
	if err != nil {
		return err
	}
	return counter.Set(sess, max(n+1, first))
}

// recall says what a handler finds in the session.
func recall(ctx context.Context, sess *sessionrunner.Session) (*sessionrunner.TurnResult, error) {
	typed, err := sessionrunner.FromContext[ledger](ctx)
	if err != nil {
		return nil, err
	}
	outer, err := counter.Get(sess)
	if err != nil {
		return nil, err
	}
	inner, err := counter.Get(sess.Within("drawer"))
	if err != nil {
		return nil, err
	}
	l := typed.Custom()
	return say(sess, "total %d of %v, slots %d and %d, %d artifacts, %d messages", l.Total, l.Entries, outer, inner, len(sess.Artifacts()), sess.MessageCount())
}

// filler does not repeat itself, so a delta cannot shorten it.
func filler(word string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%s%d ", word, i)
	}
	return text.String()
}

// everyPart has each role, each kind of part, each optional field and each kind of value.
func everyPart() []*ai.Message {
	values := map[string]any{
		"null": nil, "no": false, "yes": true, "float": -1.5, "big": big, "huge": json.Number("123456789012345678901234567890"),
		"text": "", "array": []any{1.0, "two", []any{}}, "object": map[string]any{},
	}
	return []*ai.Message{
		ai.NewSystemTextMessage("Be brief."),
		ai.NewMessage(ai.RoleUser, map[string]any{"serial": big},
			ai.NewTextPart("naïve 世界 🙂 \x00 \r\n \"<&>\\"),
			ai.NewTextPart("not UTF-8: \xff"),
			ai.NewMediaPart("image/png", "data:image/png;base64,AAEC"),
			ai.NewDataPart(values),
			ai.NewResourcePart("file:///notes.md"),
		),
		ai.NewMessage(ai.RoleModel, nil,
			ai.NewReasoningPart("thinking", []byte{0, 0xff, '\r', '\n'}),
			ai.NewJSONPart(`{"a":1}`),
			ai.NewCustomPart(map[string]any{"vendor": "x"}),
			ai.NewToolRequestPart(&ai.ToolRequest{Name: "look", Ref: "0", Input: map[string]any{"id": big}}),
			ai.NewToolRequestPart(&ai.ToolRequest{Name: "peek", Ref: "1", Input: "cut", Partial: true}),
		),
		ai.NewMessage(ai.RoleTool, nil,
			ai.NewToolResponsePart(&ai.ToolResponse{Name: "look", Ref: "0", Output: big, Content: []*ai.Part{ai.NewTextPart("inside")}}),
			ai.NewToolResponsePart(&ai.ToolResponse{Name: "peek", Ref: "1"}),
		),
	}
}
