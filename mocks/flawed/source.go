package flawed

import (
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sourceFile is one Go file of the service, split into the declarations that applyOverrides rearranges.
type sourceFile struct {
	imports      []string
	declarations []declaration
}

// declaration is a top-level declaration with its comment.
type declaration struct {
	// method is the declared name for a method of the service or of a variant, and otherwise empty.
	method string
	text   string
	// packages are the qualifiers of its selector expressions.
	packages []string
}

var (
	receiverPattern     = regexp.MustCompile(`(?m)^func \(s \*?\w+\)`)
	variantFieldPattern = regexp.MustCompile(`(?m)^\tvariant +overridable\n`)
	majorVersionPattern = regexp.MustCompile(`/v\d+$`)
)

// parseSource parses embedded code with the variant mechanism removed: every method belongs to *service and is called
// directly.
func parseSource(code string) sourceFile {
	code = receiverPattern.ReplaceAllString(code, "func (s *service)")
	code = strings.NewReplacer("s.variant.", "s.", "s.service,", "s,").Replace(variantFieldPattern.ReplaceAllString(code, ""))
	file, err := parser.ParseFile(token.NewFileSet(), "", code, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		panic(err) // the same text was compiled into this program
	}
	getText := func(from, to token.Pos) string { return code[from-file.FileStart : to-file.FileStart] }

	var src sourceFile
	for _, spec := range file.Imports {
		src.imports = append(src.imports, getText(spec.Pos(), spec.End()))
	}
	for _, decl := range file.Decls {
		var d declaration
		var doc *ast.CommentGroup
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if doc = decl.Doc; receiverPattern.MatchString(getText(decl.Pos(), decl.Name.Pos())) {
				d.method = decl.Name.Name
			}
		case *ast.GenDecl:
			if doc = decl.Doc; decl.Tok == token.IMPORT || strings.HasSuffix(getText(decl.Pos(), decl.End()), "struct{ *service }") {
				continue
			}
		}
		if d.text = getText(decl.Pos(), decl.End()); doc != nil {
			d.text = getText(doc.Pos(), decl.End())
		}
		for node := range ast.Preorder(decl) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				if name, ok := selector.X.(*ast.Ident); ok {
					d.packages = append(d.packages, name.Name)
				}
			}
		}
		src.declarations = append(src.declarations, d)
	}
	return src
}

// renderFile returns the formatted source in package main, without unused imports.
func (src sourceFile) renderFile() ([]byte, error) {
	usedImports := map[string]bool{}
	var body strings.Builder
	for _, d := range src.declarations {
		body.WriteString("\n" + d.text + "\n")
		for _, spec := range src.imports {
			// Unquote fails for a blank import, which is always kept.
			importPath, err := strconv.Unquote(spec)
			if err != nil || slices.Contains(d.packages, path.Base(majorVersionPattern.ReplaceAllString(importPath, ""))) {
				usedImports[spec] = true
			}
		}
	}
	var standardImports, thirdPartyImports string
	for _, spec := range slices.Sorted(maps.Keys(usedImports)) {
		if strings.Contains(spec, ".") {
			thirdPartyImports += spec + "\n"
		} else {
			standardImports += spec + "\n"
		}
	}
	return format.Source([]byte("package main\n\nimport (\n" + standardImports + "\n" + thirdPartyImports + ")\n" + body.String()))
}
