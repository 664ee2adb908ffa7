package manual_test

import (
	"io/fs"
	"log"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == weatherServer {
		if err := serveWeather(); err != nil {
			log.Fatal(err)
		}
		return
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

var (
	module = os.DirFS("../../..")

	goBlock  = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	anyCode  = regexp.MustCompile("(?ms)^```.*?^```|`[^`]*`")
	link     = regexp.MustCompile(`\]\(([^):]+)\)`) // Not one with a scheme.
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unlinked = regexp.MustCompile(`[^a-z0-9 -]`)
)

// files returns the text of those with an extension, outside what Go's tools skip.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	require.NoError(t, fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (entry.Name() == "testdata" || name != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case path.Ext(name) == extension:
			var data []byte
			data, err = fs.ReadFile(module, name)
			texts[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
		}
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}

func words(text string) string { return " " + strings.Join(strings.Fields(text), " ") + " " }

func TestEveryGoBlockIsCompiled(t *testing.T) {
	var compiled strings.Builder
	for _, source := range files(t, ".go") {
		compiled.WriteString(words(source))
	}
	blocks := 0
	for name, page := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
			if blocks++; !strings.Contains(compiled.String(), words(block[1])) {
				t.Errorf("%s has code that is in no Go file:\n%s", name, block[1])
			}
		}
	}
	assert.Positive(t, blocks)
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for name, page := range pages {
		for _, found := range link.FindAllStringSubmatch(anyCode.ReplaceAllString(page, ""), -1) {
			file, anchor, _ := strings.Cut(found[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			_, err := fs.Stat(module, target)
			if assert.NoError(t, err, name) && anchor != "" {
				assert.Contains(t, anchors(pages[target]), anchor, "%s links to %s", name, found[1])
			}
		}
	}
}

func anchors(page string) (all []string) {
	for _, found := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := files(t, ".md")
	for name := range pages {
		if path.Dir(name) == "docs" {
			assert.Contains(t, pages["README.md"], "("+name+")")
		}
	}
}

func TestEveryPackageHasADocFile(t *testing.T) {
	sources := files(t, ".go")
	for name := range sources {
		assert.NotEmpty(t, sources[path.Join(path.Dir(name), "doc.go")], "the package of %s", name)
	}
}
