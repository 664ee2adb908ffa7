package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/terminal"
)

type damageJSON struct {
	refJSON
	Error *errorJSON `json:"error"`
}

type verifyJSON struct {
	Sessions  int          `json:"sessions"`
	Snapshots int          `json:"snapshots"` // Of the sound sessions.
	Damaged   []damageJSON `json:"damaged"`
}

func (s *sessions) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [SESSION...]",
		Short: "Replay every snapshot, and report damage",
		Long: `Replay every snapshot of the named sessions, or else of all, and report those that
are damaged. It changes nothing, and exits with 5 if it finds any.`,
		Example: `  turnloop sessions verify --store sessions.db
  turnloop sessions verify --agent support --json | jq .damaged`,
		RunE: s.reading(s.verify),
	}
	s.addFilterFlags(cmd.Flags())
	s.addJSONFlag(cmd.Flags())
	return cmd
}

func (s *sessions) verify(ctx context.Context, ids []string) (err error) {
	var refs []admin.Ref
	if len(ids) == 0 {
		refs, err = s.all(ctx)
	} else {
		refs, err = s.find(ctx, ids...)
	}
	if err != nil {
		return err
	}
	if len(refs) == 0 {
		s.noteNone()
	}
	result, err := s.verifyEach(ctx, refs, len(ids) > 0)
	switch {
	case err != nil:
		return err
	case s.json:
		err = s.printJSON(result)
	case len(result.Damaged) == 0:
		err = s.printf("Verified %s with %s: no damage.\n", count(result.Sessions, "session"), count(result.Snapshots, "snapshot"))
	}
	if err == nil && len(result.Damaged) > 0 {
		return exitf(exitBadData, "found damage in %d of %s", len(result.Damaged), count(result.Sessions, "session"))
	}
	return err
}

// verifyEach goes on past damage, which for people it prints as it finds it.
func (s *sessions) verifyEach(ctx context.Context, refs []admin.Ref, named bool) (verifyJSON, error) {
	progress := s.newProgress()
	defer progress.end()
	result := verifyJSON{Damaged: []damageJSON{}}
	for i, verified := range readAhead(ctx, refs, s.admin.Verify) {
		switch ref, err := verified.ref, verified.err; {
		case err == nil:
			result.Snapshots += verified.value
		case isBadData(err):
			result.Damaged = append(result.Damaged, damageJSON{refJSON(ref), failureJSON(err)})
			if !s.json {
				progress.end()
				fmt.Fprintf(s.stdout, "Damaged: %s\n  %s\n", describe(ref), terminal.OneLine(err.Error()))
			}
		case !named && errors.Is(err, chat.ErrNotFound): // It expired or was deleted after it was listed.
			continue
		default:
			return result, err
		}
		result.Sessions++
		progress.show("Verifying: %d of %d sessions", i+1, len(refs))
	}
	return result, nil
}
