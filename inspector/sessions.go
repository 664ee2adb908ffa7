package inspector

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/turnloop-go/turnloop/admin"
	"github.com/turnloop-go/turnloop/chat"
)

const (
	sessionsPerPage = 50
	// pagesPerSearch bounds the work of one request when a filter matches little.
	pagesPerSearch = 40
)

type sessionView struct {
	Agent   string    `json:"agent"`
	Owner   string    `json:"owner"`
	ID      string    `json:"id"`
	Updated time.Time `json:"updated"`
	Busy    bool      `json:"busy"`
	Records int       `json:"records"`
}

type sessionPage struct {
	Sessions []sessionView `json:"sessions"`
	Next     string        `json:"next"`
}

// sessions lists a page. The store filters by agent and owner; the rest is
// filtered here, so a page may be empty and still have a next.
func (h *handler) sessions(ctx context.Context, params url.Values) (any, error) {
	q := admin.Query{Agent: params.Get("agent"), After: params.Get("after")}
	if owner := params.Get("owner"); owner != "" {
		q.Owner = &owner
	}
	search, onlyBusy := strings.ToLower(params.Get("search")), params.Get("running") != ""
	page := sessionPage{Sessions: []sessionView{}}
	q.Limit = sessionsPerPage
	for range pagesPerSearch {
		found, next, err := h.admin.Sessions(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			if strings.Contains(strings.ToLower(s.ID), search) && (s.Busy || !onlyBusy) {
				page.Sessions = append(page.Sessions, sessionView{s.Agent, s.Owner, s.ID, s.Updated, s.Busy, s.Records})
			}
		}
		if page.Next, q.After = next, next; next == "" || len(page.Sessions) >= sessionsPerPage {
			break
		}
	}
	return page, nil
}

type nodeView struct {
	ID      string      `json:"id"`
	Parent  string      `json:"parent,omitempty"`
	Status  chat.Status `json:"status"`
	Reason  string      `json:"reason,omitempty"`
	Error   string      `json:"error,omitempty"`
	Created time.Time   `json:"created"`
}

type treeView struct {
	Version string     `json:"version"`
	Busy    bool       `json:"busy"`
	Nodes   []nodeView `json:"nodes,omitempty"`
}

// tree lists a session's snapshots in commit order. The page polls it with the
// version that it has, and while that is current no snapshot is read or sent.
func (h *handler) tree(ctx context.Context, params url.Values) (any, error) {
	s, err := h.admin.Session(ctx, refOf(params))
	if err != nil {
		return nil, err
	}
	tree := treeView{Version: fmt.Sprintf("%d-%d-%t", s.Records, s.Updated.UnixMicro(), s.Busy), Busy: s.Busy}
	if tree.Version == params.Get("version") {
		return tree, nil
	}
	infos, err := h.admin.Snapshots(ctx, s.Ref)
	for _, info := range infos {
		node := nodeView{ID: info.ID, Parent: info.ParentID, Status: info.Status, Reason: string(info.FinishReason), Created: info.CreatedAt}
		if info.Err != nil {
			node.Error = info.Err.Error()
		}
		tree.Nodes = append(tree.Nodes, node)
	}
	return tree, err
}
