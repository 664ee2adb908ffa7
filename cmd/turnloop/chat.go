package main

import (
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/terminal"
)

func (a *app) chatCommand() *cobra.Command {
	var sessionID string
	var headers []string
	cmd := &cobra.Command{
		Use:   "chat URL",
		Short: "Chat with a served agent",
		Long: `Chat with an agent that turnloop or Genkit serves, with or without a store. Each
line is a message. Ctrl-C aborts the running turn, and Ctrl-D ends the chat.

When a tool waits for approval, answer with one of:
` + answerHelp + `

Piped input is read in the same way, answers too, and stops at the first error.
Replies go to standard output, and all else to standard error.`,
		Example: `  turnloop chat http://localhost:8080/agents/support
  turnloop chat https://example.com/agents/support --session alice-1 \
    --header "Authorization: Bearer $TOKEN"
  printf 'Refund order 42\ny\n' | turnloop chat http://localhost:8080/agents/support`,
		Args: one("the agent's URL, such as http://localhost:8080/agents/support"),
	}
	cmd.Flags().StringVar(&sessionID, "session", "", "continue or start the stored session with this `ID`")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "send a `header`, \"Name: value\", or those in @FILE; repeatable")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		header, err := parseHeaders(headers)
		if err != nil {
			return err
		}
		client := &http.Client{}
		defer client.CloseIdleConnections()
		opts := []chat.Option{chat.WithHTTPClient(client)}
		for name, values := range header {
			opts = append(opts, chat.WithHeader(name, strings.Join(values, separator(name))))
		}
		if cmd.Flags().Changed("session") {
			opts = append(opts, chat.WithSessionID(sessionID))
		}
		c := &conversation{
			app: a, chat: chat.Remote[state](args[0], opts...),
			lines: terminal.NewLines(a.stdin), interactive: terminal.Is(a.stdin),
		}
		return c.run(cmd.Context())
	}
	return cmd
}

// parseHeaders quotes no header in an error, since it may be a secret.
func parseHeaders(flags []string) (http.Header, error) {
	header := http.Header{}
	for i, flag := range flags {
		lines := []string{flag}
		if path, ok := strings.CutPrefix(flag, "@"); ok {
			data, err := os.ReadFile(path)
			if err != nil {
				return nil, usagef("cannot read the headers: %w", err)
			}
			lines = strings.FieldsFunc(strings.TrimPrefix(string(data), "\uFEFF"), func(r rune) bool { return r == '\r' || r == '\n' })
		}
		for _, line := range lines {
			name, value, ok := strings.Cut(line, ":")
			if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, usagef(`--header number %d must look like "Name: value"`, i+1)
			}
			header.Add(name, strings.TrimSpace(value))
		}
	}
	return header, nil
}

// separator joins the values of a header that is given twice.
func separator(name string) string {
	if name == "Cookie" {
		return "; "
	}
	return ", "
}
