package main

import (
	"bytes"
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("apirecord: ", err)
	}
}

func run() error {
	own, err := list("{{.ImportPath}}\t{{.Module.Path}}", "./...")
	if err != nil {
		return err
	}
	var public []string
	for path, module := range own {
		if !hasElement(strings.TrimPrefix(path, module), "internal", "examples", "cmd") {
			public = append(public, path)
		}
	}
	slices.Sort(public)

	compiled, err := list("{{.ImportPath}}\t{{.Export}}", append([]string{"-export", "-deps"}, public...)...)
	if err != nil {
		return err
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	})
	fmt.Println(`The exported API, which later releases must stay compatible with. Written by ".ci/api update".`)
	for _, path := range public {
		pkg, err := packages.Import(path)
		if err != nil {
			return err
		}
		source, err := declarations(pkg)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		fmt.Printf("\n-- .%s --\n%s", strings.TrimPrefix(path, own[path]), source)
	}
	return nil
}

// list runs go list with a format of two columns, and maps the first to the second.
func list(format string, args ...string) (map[string]string, error) {
	cmd := exec.Command("go", append([]string{"list", "-f", format}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	rows := map[string]string{}
	for line := range bytes.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimRight(string(line), "\r\n"), "\t")
		rows[key] = value
	}
	return rows, nil
}

func hasElement(path string, names ...string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(element string) bool { return slices.Contains(names, element) })
}
