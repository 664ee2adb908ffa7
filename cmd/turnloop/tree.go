package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/internal/terminal"
)

type treeJSON struct {
	refJSON
	Head      string         `json:"head"`
	Snapshots []snapshotJSON `json:"snapshots"`
}

func (s *sessions) treeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree SESSION",
		Short: "Draw a session's snapshots and their branches",
		Long: `Draw a session's snapshots, the oldest first. The chain that leads to the head
runs down the margin. Each other branch is drawn below the snapshot that it left.`,
		Example: `  turnloop sessions tree alice-1
  turnloop sessions tree alice-1 --json | jq -r .head`,
		Args: one("the session's ID"),
		RunE: s.reading(s.tree),
	}
	s.addFilterFlags(cmd.Flags())
	s.addJSONFlag(cmd.Flags())
	return cmd
}

func (s *sessions) tree(ctx context.Context, args []string) error {
	refs, err := s.find(ctx, args[0])
	if err != nil {
		return err
	}
	infos, err := s.admin.Snapshots(ctx, refs[0])
	if err != nil {
		return err
	}
	if !s.json {
		return s.printf("%s", drawTree(infos))
	}
	out := treeJSON{refJSON: refJSON(refs[0]), Snapshots: make([]snapshotJSON, len(infos))}
	for i, info := range infos {
		out.Head, out.Snapshots[i] = info.ID, infoJSON(info)
	}
	return s.printJSON(out)
}

type node struct {
	chat.SnapshotInfo
	head     bool
	parent   *node
	children []*node
	weight   int // Its descendants and itself; the head outweighs all the rest together.
}

// drawTree takes snapshots in commit order, where a parent precedes its children.
// A chain goes on with its heaviest child, and only the others are indented, so
// the indentation grows at most with the logarithm of the tree's size.
func drawTree(infos []chat.SnapshotInfo) string {
	root := &node{}
	nodes, byID := make([]*node, len(infos)), make(map[string]*node, len(infos))
	for i, info := range infos {
		n := &node{SnapshotInfo: info, parent: root, weight: 1}
		if parent := byID[info.ParentID]; parent != nil {
			n.parent = parent
		}
		if n.head = i == len(infos)-1; n.head {
			n.weight = len(infos)
		}
		n.parent.children = append(n.parent.children, n)
		nodes[i], byID[info.ID] = n, n
	}
	for _, n := range slices.Backward(nodes) {
		n.parent.weight += n.weight
	}
	return table(drawBelow([][]string{{"SNAPSHOT", "DEPTH", "STATUS", "CREATED"}}, root, 0, 0))
}

// drawBelow adds the rows of n's descendants.
func drawBelow(rows [][]string, n *node, level, depth int) [][]string {
	margin := strings.Repeat("│ ", level)
	for len(n.children) > 0 {
		depth++
		next := slices.MaxFunc(n.children, func(a, b *node) int { return a.weight - b.weight })
		for _, side := range n.children {
			if side != next {
				rows = drawBelow(append(rows, side.row(margin+"├─", depth)), side, level+1, depth)
			}
		}
		rows, n = append(rows, next.row(margin, depth)), next
	}
	return rows
}

func (n *node) row(margin string, depth int) []string {
	var notes []string
	if n.head {
		notes = append(notes, "(head)")
	}
	if n.Err != nil {
		notes = append(notes, clip(terminal.OneLine(n.Err.Error()), 60))
	}
	return []string{margin + "* " + name(n.ID), strconv.Itoa(depth), outcome(n.SnapshotInfo), localTime(n.CreatedAt), strings.Join(notes, " ")}
}
