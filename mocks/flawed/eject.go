package flawed

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// ejectedName is the name of the module and the binary of an ejected service.
const ejectedName = "shop"

// Excerpt is the code that a variant overrides or adds in one file of the service.
type Excerpt struct {
	// File is a name such as keys.go, both in the service directory and in an ejected copy.
	File string
	Code string
}

// ListExcerpts returns the variant's code as it appears in an ejected copy.
func (v Variant) ListExcerpts() []Excerpt {
	_, excerpts := v.applyOverrides()
	return excerpts
}

// applyOverrides substitutes the variant's methods for the service's. Each of the variant's other declarations is placed
// with the nearest method.
func (v Variant) applyOverrides() (map[string]sourceFile, []Excerpt) {
	sources := map[string]sourceFile{}
	fileByMethod := map[string]string{}
	paths, _ := fs.Glob(embeddedFiles, v.directory+"/*.go")
	for _, path := range paths {
		name := filepath.Base(path)
		if strings.HasPrefix(name, "flaw_") || strings.HasPrefix(name, "design_") {
			continue
		}
		sources[name] = parseSource(readEmbeddedFile(path))
		for _, d := range sources[name].declarations {
			if d.method != "" {
				fileByMethod[d.method] = name
			}
		}
	}
	if v.Source == "" {
		return sources, nil
	}

	overrides := parseSource(v.Source)
	var patches []declaration
	var preamble declaration
	for _, d := range overrides.declarations {
		switch {
		case fileByMethod[d.method] != "":
			patches, preamble = append(patches, joinDeclarations(preamble, d, d.method)), declaration{}
		case len(patches) == 0:
			preamble = joinDeclarations(preamble, d, "")
		default:
			lastPatch := &patches[len(patches)-1]
			*lastPatch = joinDeclarations(*lastPatch, d, lastPatch.method)
		}
	}
	var excerpts []Excerpt
	for _, patch := range patches {
		name := fileByMethod[patch.method]
		src := sources[name]
		src.declarations[slices.IndexFunc(src.declarations, func(d declaration) bool { return d.method == patch.method })] = patch
		src.imports = append(src.imports, overrides.imports...)
		sources[name] = src
		if excerptCount := len(excerpts); excerptCount > 0 && excerpts[excerptCount-1].File == name {
			excerpts[excerptCount-1].Code += "\n\n" + patch.text
		} else {
			excerpts = append(excerpts, Excerpt{name, patch.text})
		}
	}
	return sources, excerpts
}

func joinDeclarations(a, b declaration, method string) declaration {
	return declaration{method, strings.TrimSpace(a.text + "\n\n" + b.text), slices.Concat(a.packages, b.packages)}
}

// EjectModule writes the variant to dir as a Go module with a target file. The flaw replaces the correct code, and the other
// variants are omitted. Dir must be empty or not exist.
func (v Variant) EjectModule(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; specify a new directory", dir)
	}
	targetYAML, err := targetFile{Contract: v.Name}.renderYAML()
	if err != nil {
		return err
	}
	contentByFileName := map[string][]byte{
		"go.mod":        buildGoMod(),
		"main.go":       []byte(readEmbeddedFile("main.go.txt")),
		"schema.sql":    []byte(readEmbeddedFile(v.directory + "/schema.sql")),
		"paytwice.yaml": targetYAML,
	}
	sources, _ := v.applyOverrides()
	for name, src := range sources {
		if contentByFileName[name], err = src.renderFile(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, data := range contentByFileName {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// buildGoMod returns a go.mod with this program's dependency versions. `go mod tidy` adds the indirect dependencies.
func buildGoMod() []byte {
	goMod := []byte("module " + ejectedName + "\n\ngo 1.26.0\n")
	if buildInfo, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range buildInfo.Deps {
			if dep.Path == "github.com/go-chi/chi/v5" || dep.Path == "github.com/jackc/pgx/v5" {
				goMod = fmt.Appendf(goMod, "\nrequire %s %s\n", dep.Path, dep.Version)
			}
		}
	}
	return goMod
}
