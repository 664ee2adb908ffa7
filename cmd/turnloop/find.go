package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turnloop-go/turnloop/admin"
)

const (
	scanPage      = 1000
	maxScanPasses = 8
	maxCandidates = 10 // How many sessions with one ID an error lists.
)

// scan returns the sessions that pass the filters and keep, each once. A session that
// changes meanwhile is skipped and moves to the front, even of a single page. So the
// front is read again, as far as it has changed, until that finds no more.
func (s *sessions) scan(ctx context.Context, keep func(admin.Ref) bool) (refs []admin.Ref, _ error) {
	progress := s.newProgress()
	defer progress.end()
	seen, read := map[admin.Ref]bool{}, 0
	var since time.Time
	for pass := range maxScanPasses {
		var found []admin.Ref
		q, newest, pages := s.query, since, 0
		for q.Limit = scanPage; pages == 0 || q.After != ""; pages++ {
			page, next, err := s.admin.Sessions(ctx, q)
			if err != nil {
				return nil, err
			}
			q.After = next
			for _, session := range page {
				if session.UpdatedAt.After(newest) {
					newest = session.UpdatedAt
				} else if session.UpdatedAt.Before(since) {
					q.After = ""
				}
				if !seen[session.Ref] && keep(session.Ref) {
					seen[session.Ref], found = true, append(found, session.Ref)
				}
			}
			read += len(page)
			progress.show("Listing: %d sessions so far", read)
		}
		if pass > 0 && pages == 1 && len(found) == 0 {
			break
		}
		refs, since = append(found, refs...), newest
	}
	return refs, nil
}

// all returns every session that passes the filters, the most recent first.
func (s *sessions) all(ctx context.Context) ([]admin.Ref, error) {
	return s.scan(ctx, func(admin.Ref) bool { return true })
}

// find returns the session with each ID, without repeats. Given both an agent and
// an owner it reads nothing, and the sessions may not exist.
func (s *sessions) find(ctx context.Context, ids ...string) ([]admin.Ref, error) {
	found := map[string][]admin.Ref{}
	var unique []string
	for _, id := range ids {
		if _, repeated := found[id]; !repeated {
			found[id], unique = nil, append(unique, id)
		}
	}
	if s.query.Agent != "" && s.query.Owner != nil {
		for _, id := range unique {
			found[id] = []admin.Ref{{Agent: s.query.Agent, Owner: *s.query.Owner, ID: id}}
		}
	} else {
		matches, err := s.scan(ctx, func(ref admin.Ref) bool { _, wanted := found[ref.ID]; return wanted })
		if err != nil {
			return nil, err
		}
		for _, ref := range matches {
			found[ref.ID] = append(found[ref.ID], ref)
		}
	}
	refs := make([]admin.Ref, len(unique))
	for i, id := range unique {
		switch len(found[id]) {
		case 0:
			return nil, exitf(exitNotFound, "no session%s has the ID %.300q", s.describeFilters(), id)
		case 1:
			refs[i] = found[id][0]
		default:
			return nil, ambiguous(found[id])
		}
	}
	return refs, nil
}

// ambiguous says which flags tell apart sessions that have one ID.
func ambiguous(refs []admin.Ref) error {
	agents := slices.ContainsFunc(refs, func(r admin.Ref) bool { return r.Agent != refs[0].Agent })
	owners := slices.ContainsFunc(refs, func(r admin.Ref) bool { return r.Owner != refs[0].Owner })
	var choices strings.Builder
	for _, ref := range refs[:min(len(refs), maxCandidates)] {
		choices.WriteString("\n ")
		if agents {
			fmt.Fprintf(&choices, " --agent %q", ref.Agent)
		}
		if owners {
			fmt.Fprintf(&choices, " --owner %q", ref.Owner)
		}
	}
	if len(refs) > maxCandidates {
		fmt.Fprintf(&choices, "\n  (and %d more)", len(refs)-maxCandidates)
	}
	return usagef("%d sessions have the ID %q; add one of:%s", len(refs), refs[0].ID, choices.String())
}

// describeFilters returns what may follow the word "session".
func (s *sessions) describeFilters() (text string) {
	if s.query.Agent != "" {
		text = fmt.Sprintf(" with agent %q", s.query.Agent)
	}
	switch {
	case s.query.Owner == nil:
		return text
	case *s.query.Owner == "":
		return " without an owner" + text
	}
	return fmt.Sprintf(" of owner %q%s", *s.query.Owner, text)
}

// noteNone says that no session passes the filters, and what may be wrong.
func (s *sessions) noteNone() {
	filters := s.describeFilters()
	fmt.Fprintf(s.stderr, "No sessions%s.\n", filters)
	if filters == "" && !s.store.location().IsFile() {
		fmt.Fprintln(s.stderr, "If there should be, check --prefix and the URL's database number.")
	}
}
