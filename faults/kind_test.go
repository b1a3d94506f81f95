package faults

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
)

func TestEveryKindIsComplete(t *testing.T) {
	files, err := filepath.Glob("kind_*.go")
	require.NoError(t, err)
	expectedFiles := []string{"kind_test.go"}
	for _, kind := range registry {
		expectedFiles = append(expectedFiles, "kind_"+strings.ReplaceAll(string(kind.name), "-", "_")+".go")
		t.Run(string(kind.name), func(t *testing.T) {
			assert.NotZero(t, kind.traits, "traits")
			require.NotEmpty(t, kind.variants, "variants")
			for _, v := range kind.variants {
				assert.NotEmpty(t, v.description.Text, "description of variant %q", v.name)
			}
			coversLink := kind.traits&CoversLink != 0
			assert.Equal(t, coversLink, kind.injectIntoLinks != nil, "injectIntoLinks")
			assert.Equal(t, kind.roles != nil && !coversLink && kind.traits&ForcesOutcome == 0, kind.injectIntoMessage != nil, "injectIntoMessage")
			for _, role := range kind.roles {
				assert.NoError(t, Fault{Kind: kind.name, Link: role}.CheckFields())
			}
			assert.True(t, kind.injectIntoMessage == nil && !coversLink || len(kind.cases) > 0, "cases")
			for _, faultCase := range kind.cases {
				assert.NotEmpty(t, faultCase.roles)
				for _, role := range faultCase.roles {
					assert.NoError(t, Fault{Kind: kind.name, Variant: faultCase.Variant, Link: role, IsPersistent: faultCase.IsPersistent}.CheckFields())
				}
			}
		})
	}
	assert.ElementsMatch(t, expectedFiles, files, "each kind has one file and one registry entry")
}

func TestRecordedFaultHasTheTraitsOfItsVariant(t *testing.T) {
	for _, test := range []struct {
		kind, detail string
		trait        Trait
		expected     bool
	}{
		{"kill", "after", AfterDelivery, true},
		{"kill", "before", AfterDelivery, false},
		{"truncate", "answer persistent", AfterDelivery, true},
		{"drop", "persistent", FailsRetries, true},
		{"drop", "reset", FailsRetries, false},
		{"drop", "reset", HidesOutcome, true},
		{"error-before", "429", HidesOutcome, false},
		{"from-a-later-version", "", AnyTrait, false},
	} {
		recordedFault := history.InjectedFault{Fault: test.kind, Detail: test.detail, Role: history.Provider}
		assert.Equal(t, test.expected, HasTrait(recordedFault, test.trait), "%+v", test)
	}
}

func TestNoFaultNameIsComparedOutsideItsFile(t *testing.T) {
	fileSet := token.NewFileSet()
	require.NoError(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		// The mocks do not import package faults. Their "decline" and "pending" are values of their own outcome header.
		if path == filepath.Join("..", "mocks") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(entry.Name(), "kind_") {
			return err
		}
		file, err := parser.ParseFile(fileSet, path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, position := range findNameComparisons(file) {
			t.Errorf("%s: compares a fault's name; test a trait instead", fileSet.Position(position))
		}
		return nil
	}))
}

func TestFindNameComparisons(t *testing.T) {
	for statement, expected := range map[string]bool{
		`_ = f.Kind == faults.Kill`:                           true,
		`_ = s.Fault != string(faults.Late)`:                  true,
		`_ = s.Fault == "pending"`:                            true,
		`switch s.Fault { case "drop": }`:                     true,
		`_ = slices.Contains([]string{"drop"}, s.Fault)`:      true,
		`_ = map[faults.Kind]bool{faults.Drop: true}`:         true,
		`_ = map[string]bool{"drop": true, "freeze": true}`:   true,
		`_ = faults.Fault{Kind: faults.Drop}`:                 false,
		`_ = r.Status == "pending" || a.Class == "duplicate"`: false,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func f() {"+statement+"}", 0)
		require.NoError(t, err)
		assert.Equal(t, expected, len(findNameComparisons(file)) > 0, statement)
	}
}

// findNameComparisons returns the comparisons, switches, lookups and tables that use the name of a kind.
// A string such as "pending" also has other meanings, so it counts only if another operand is a Fault field or a second kind name.
func findNameComparisons(file *ast.File) (positions []token.Pos) {
	ast.Inspect(file, func(node ast.Node) bool {
		var constantCount, literalCount, fieldCount int
		for _, operand := range listComparedOperands(node) {
			if conversion, ok := operand.(*ast.CallExpr); ok && len(conversion.Args) == 1 {
				operand = conversion.Args[0]
			}
			switch operand := operand.(type) {
			case *ast.BasicLit:
				if name, _ := strconv.Unquote(operand.Value); findKind(Kind(name)).name != "" {
					literalCount++
				}
			case *ast.Ident:
				if file.Name.Name == "faults" && isKindConstant(operand.Name) {
					constantCount++
				}
			case *ast.SelectorExpr:
				if qualifier, ok := operand.X.(*ast.Ident); ok && qualifier.Name == "faults" && isKindConstant(operand.Sel.Name) {
					constantCount++
				} else if operand.Sel.Name == "Fault" {
					fieldCount++
				}
			}
		}
		if constantCount > 0 || literalCount > 0 && fieldCount > 0 || literalCount > 1 {
			positions = append(positions, node.Pos())
		}
		return true
	})
	return positions
}

func isKindConstant(identifier string) bool {
	return ast.IsExported(identifier) && slices.ContainsFunc(registry, func(kind *FaultKind) bool {
		return strings.EqualFold(identifier, strings.ReplaceAll(string(kind.name), "-", ""))
	})
}

func listComparedOperands(node ast.Node) (operands []ast.Expr) {
	switch node := node.(type) {
	case *ast.BinaryExpr:
		if node.Op == token.EQL || node.Op == token.NEQ {
			return []ast.Expr{node.X, node.Y}
		}
	case *ast.SwitchStmt:
		operands = append(operands, node.Tag)
		for _, clause := range node.Body.List {
			operands = append(operands, clause.(*ast.CaseClause).List...)
		}
	case *ast.CallExpr:
		if function, ok := node.Fun.(*ast.SelectorExpr); ok && slices.Contains([]string{"Contains", "Index", "HasPrefix"}, function.Sel.Name) {
			for _, argument := range node.Args {
				operands = append(append(operands, argument), listComparedOperands(argument)...)
			}
		}
	case *ast.CompositeLit:
		for _, element := range node.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				if _, isField := pair.Key.(*ast.Ident); isField {
					continue
				}
				element = pair.Key
			}
			operands = append(operands, element)
		}
	}
	return operands
}
