package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

// workspace holds a directory of text files for each snapshot ID. The artifacts
// are the record, so any instance can make any of the directories again.
type workspace struct{ root *os.Root }

type workdirKey struct{}

// workdir returns the turn's directory. No file name or link leads out of it.
func workdir(ctx context.Context) (*os.Root, error) {
	dir, ok := ctx.Value(workdirKey{}).(*os.Root)
	if !ok {
		return nil, errors.New("files can be used only during a turn")
	}
	return dir, nil
}

// wrap runs next in a new directory with the parent snapshot's files, and saves
// those that it adds or changes as artifacts.
func (w workspace) wrap(next sessionrunner.TurnHandler) sessionrunner.TurnHandler {
	return func(ctx context.Context, in *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
		// An attempt that crashed may have left files under this ID.
		if err := w.root.RemoveAll(turn.SnapshotID); err != nil {
			return nil, err
		}
		dir, err := w.open(turn.SnapshotID, turn.Session.Artifacts())
		if err != nil {
			return nil, err
		}
		result, err := next(context.WithValue(ctx, workdirKey{}, dir), in, turn)
		if saveErr := errors.Join(saveChanges(dir, turn.Session), dir.Close()); saveErr != nil {
			result, err = nil, errors.Join(err, saveErr)
		}
		if result == nil && err != nil { // The turn rolls back, and so do its files.
			return nil, errors.Join(err, w.root.RemoveAll(turn.SnapshotID))
		}
		return result, err
	}
}

// open returns a snapshot's directory, which it builds from the artifacts if it is missing.
func (w workspace) open(snapshotID string, artifacts []*sessionrunner.Artifact) (*os.Root, error) {
	if dir, err := w.root.OpenRoot(snapshotID); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	draft := "draft-" + rand.Text() // Only a whole directory gets the snapshot's name.
	err := w.build(draft, artifacts)
	if err == nil {
		err = w.root.Rename(draft, snapshotID)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("building the directory of snapshot %s: %w", snapshotID, err), w.root.RemoveAll(draft))
	}
	return w.root.OpenRoot(snapshotID)
}

func (w workspace) build(name string, artifacts []*sessionrunner.Artifact) error {
	if err := w.root.Mkdir(name, 0o750); err != nil {
		return err
	}
	dir, err := w.root.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, a := range artifacts {
		if err := writeFile(dir, a.Name, textOf(a)); err != nil {
			return err
		}
	}
	return nil
}

func saveChanges(dir *os.Root, sess *sessionrunner.Session) error {
	saved := map[string]string{}
	for _, a := range sess.Artifacts() {
		saved[a.Name] = textOf(a)
	}
	return eachFile(dir, func(name, text string) {
		if old, ok := saved[name]; !ok || old != text {
			sess.AddArtifacts(&sessionrunner.Artifact{Name: name, Parts: []*ai.Part{ai.NewTextPart(text)}})
		}
	})
}

func textOf(a *sessionrunner.Artifact) string { return ai.NewModelMessage(a.Parts...).Text() }

func writeFile(dir *os.Root, name, text string) error {
	if err := dir.MkdirAll(path.Dir(name), 0o750); err != nil {
		return err
	}
	return dir.WriteFile(name, []byte(text), 0o600)
}

// eachFile visits the regular files in the order of their names.
func eachFile(dir *os.Root, visit func(name, text string)) error {
	return fs.WalkDir(dir.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := dir.ReadFile(name)
		if err == nil {
			visit(name, string(data))
		}
		return err
	})
}
