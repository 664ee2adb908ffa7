package storage_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/turnloop-go/turnloop/sessionrunner"
)

type notes struct {
	Entries []string
	Facts   map[string]string
}

type runner = sessionrunner.SessionRunner[notes]

var slots = [...]sessionrunner.Slot[string]{sessionrunner.NewSlot[string]("left"), sessionrunner.NewSlot[string]("right")}

// world is the model of a snapshot: its whole state, with no deltas and no cache.
type world struct {
	Messages  []*ai.Message
	Artifacts []*sessionrunner.Artifact
	Notes     notes
	Slots     [len(slots)]string
	Turns     int
}

// clone also makes empty lists nil, so that worlds compare by their contents.
func (w world) clone() world {
	w.Messages = append([]*ai.Message(nil), w.Messages...)
	w.Artifacts = append([]*sessionrunner.Artifact(nil), w.Artifacts...)
	w.Notes = notes{Entries: slices.Clone(w.Notes.Entries), Facts: maps.Clone(w.Notes.Facts)}
	return w
}

// edit makes one random change to the world, and returns the same change for a session.
func (w *world) edit(rng *rand.Rand) func(*runner) error {
	switch rng.IntN(10) {
	case 0, 1:
		message := ai.NewModelTextMessage(randomText(rng))
		w.Messages = append(w.Messages, message)
		return func(sess *runner) error { sess.AddMessages(message); return nil }
	case 2, 3, 4:
		rewrite := randomRewrite(rng, len(w.Messages))
		w.Messages = rewrite(w.Messages)
		return func(sess *runner) error { sess.SetMessages(rewrite(sess.Messages())); return nil }
	case 5, 6:
		update := randomUpdate(rng)
		w.Notes = update(w.Notes)
		return func(sess *runner) error { sess.UpdateCustom(update); return nil }
	case 7, 8:
		artifact := &sessionrunner.Artifact{Name: fmt.Sprint("file", rng.IntN(3)), Parts: []*ai.Part{ai.NewTextPart(randomText(rng))}}
		if i := slices.IndexFunc(w.Artifacts, func(a *sessionrunner.Artifact) bool { return a.Name == artifact.Name }); i >= 0 {
			w.Artifacts[i] = artifact
		} else {
			w.Artifacts = append(w.Artifacts, artifact)
		}
		return func(sess *runner) error { sess.AddArtifacts(artifact); return nil }
	default:
		i, value := rng.IntN(len(slots)), randomText(rng)
		w.Slots[i] = value
		return func(sess *runner) error { return slots[i].Set(sess.Session, value) }
	}
}

// randomRewrite returns a change to a history of n messages.
func randomRewrite(rng *rand.Rand, n int) func([]*ai.Message) []*ai.Message {
	from := rng.IntN(n + 1)
	to := min(n, from+rng.IntN(4))
	kind, window, message := rng.IntN(7), rng.IntN(12), ai.NewModelTextMessage(randomText(rng))
	return func(history []*ai.Message) []*ai.Message {
		switch kind {
		case 0, 1:
			return history[max(0, n-window):]
		case 2:
			return slices.Replace(history, from, to, message)
		case 3:
			return slices.Delete(history, from, to)
		case 4:
			return slices.Concat(history[from:], history[:from])
		case 5:
			return slices.Concat(history, history[from:to])
		default:
			return history
		}
	}
}

func randomUpdate(rng *rand.Rand) func(notes) notes {
	kind, key, text := rng.IntN(8), fmt.Sprint("a/~", rng.IntN(4)), randomText(rng)
	return func(n notes) notes {
		switch kind {
		case 0:
			return notes{}
		case 1:
			delete(n.Facts, key)
		case 2:
			n.Entries = n.Entries[len(n.Entries)/2:]
		case 3, 4:
			if n.Facts == nil {
				n.Facts = map[string]string{}
			}
			n.Facts[key] = text
		default:
			n.Entries = append(n.Entries, text)
		}
		return n
	}
}

// randomText often repeats itself, wholly or in part, since that is where a delta can go wrong.
func randomText(rng *rand.Rand) string {
	if rng.IntN(4) == 0 {
		return "again"
	}
	words := []string{"go ", "channel ", "日本語", "\"<&>\"\n"}
	var text strings.Builder
	for range 1 + rng.IntN(4) {
		text.WriteString(strings.Repeat(words[rng.IntN(len(words))], 1+rng.IntN(40)))
	}
	return text.String()
}
