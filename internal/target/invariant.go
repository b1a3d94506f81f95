package target

import (
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/properties"
)

// Invariant is a condition on the service's whole state, which must hold whenever a plan has settled.
type Invariant struct {
	Name string
	// SQL must return no rows. If it is empty, each value that Path selects in the response to Request must equal ExpectedValue.
	SQL           string
	Request       template.Request
	Path          template.Path
	ExpectedValue string
}

type invariantSpec struct {
	sourcePosition
	SQL     textField `yaml:"sql" synonyms:"query" help:"A query that must return no rows."`
	Request textField `yaml:"request" help:"A method and a path, in place of sql."`
	messageSpec
	GraphQL       textField `yaml:"graphql" help:"With request: a GraphQL query."`
	Path          pathField `yaml:"value" help:"With request: the values in the response."`
	ExpectedValue textField `yaml:"equals" synonyms:"expect,expected" help:"With request: what each value must be."`
}

// ListInvariantNames returns the names of the invariants, which are also the names of their properties.
func (t *Target) ListInvariantNames() (names []string) {
	for _, invariant := range t.Invariants {
		names = append(names, invariant.Name)
	}
	return names
}

func (l *loader) loadInvariants(entries []entry[invariantSpec], fieldScope scope) {
	for _, invariantEntry := range entries {
		spec := invariantEntry.Value
		invariant := Invariant{Name: l.loadName(invariantEntry.Name), SQL: strings.TrimSpace(l.loadPlainText(spec.SQL))}
		switch hasSQL := invariant.SQL != ""; {
		case slices.Contains(properties.ListNames(), invariant.Name):
			l.recordFieldError(invariantEntry.Name, "%q is the name of a built-in property", invariant.Name)
		case hasSQL == spec.Request.isSet() || hasSQL == spec.Path.isSet() || hasSQL == spec.ExpectedValue.isSet():
			l.recordFieldError(invariantEntry.Name, "expected either `sql`, or `request` with `value` and `equals`, in %q", invariant.Name)
		case hasSQL:
			l.requireSQLStore(spec.SQL)
		default:
			invariant.Request = l.loadRequest(requestSpec{Request: spec.Request, messageSpec: spec.messageSpec, GraphQL: spec.GraphQL}, fieldScope)
			invariant.Path, invariant.ExpectedValue = l.loadPath(spec.Path, ""), l.loadPlainText(spec.ExpectedValue)
		}
		l.target.Invariants = append(l.target.Invariants, invariant)
	}
}
