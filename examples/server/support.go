package main

import (
	"fmt"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/turnloop-go/turnloop/flows"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/store"
)

type refundInput struct {
	Order string `json:"order" jsonschema_description:"The order's number."`
}

func defineSupport(g *genkit.Genkit, st store.Store) *runtime.Agent[any] {
	// The tool pauses the turn. A caller approves by restarting it, and declines by
	// responding in its place. Either answer counts once, so nobody is refunded twice.
	refund := genkit.DefineTool(g, "refund", "Refunds an order.", func(ctx *ai.ToolContext, in refundInput) (string, error) {
		if !ctx.IsResumed() {
			return "", ctx.Interrupt(&ai.InterruptOptions{Metadata: map[string]any{"question": fmt.Sprintf("Refund order %s?", in.Order)}})
		}
		return fmt.Sprintf("Order %s has been refunded.", in.Order), nil
	})
	return runtime.DefineAgent("support",
		flows.Model(g, ai.WithSystem("You are a shop's support agent. Be brief."), ai.WithTools(refund)),
		st, runtime.WithGenkit(g), runtime.WithDescription("Answers customers, and refunds orders once a person approves."))
}
