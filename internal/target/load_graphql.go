package target

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/template"
)

// maxGraphQLTokens bounds the parser's recursion.
const maxGraphQLTokens = 15_000

// loadGraphQL builds the body from `graphql` and `variables`, and sets the route's GraphQLName.
// It also recognizes a GraphQL request that is written as an ordinary body or query string, as a curl command is.
func (l *loader) loadGraphQL(request *template.Request, spec requestSpec, fieldScope scope) {
	switch {
	case spec.GraphQL.isSet() && !request.Body.IsZero():
		l.recordFieldError(spec.GraphQL, "expected only one of `graphql`, `json`, `form` and `body`")
	case spec.Variables.isSet() && (!spec.GraphQL.isSet() || spec.Variables.node.Kind != yaml.MappingNode):
		l.recordFieldError(spec.Variables, "expected a mapping of names to values, beside `graphql`")
	case spec.GraphQL.isSet():
		members := []*template.Element{{Name: "query", Text: l.loadText(spec.GraphQL, fieldScope)}}
		if spec.Variables.isSet() {
			variables := l.loadElement(spec.Variables.sourcePosition, fieldScope, false)
			variables.Name, members = "variables", append(members, variables)
		}
		request.Body.Root = &template.Element{Kind: template.ObjectElement, Children: members}
	}
	var query, operationName string
	var isPersisted bool
	for _, field := range request.ListFields() {
		switch field.GetPath() {
		case "$.query":
			query = RenderSample(field.Text)
		case "$.operationName":
			if !field.IsRaw {
				operationName = RenderSample(field.Text)
			}
		case "$.extensions.persistedQuery.sha256Hash":
			isPersisted = true
		}
	}
	var err error
	if isPersisted && query == "" {
		request.Route.GraphQLName = cmp.Or(operationName, "persistedQuery")
	} else if request.Route.GraphQLName, err = parseGraphQLName(query, operationName); err != nil && spec.GraphQL.isSet() {
		l.recordFieldError(spec.GraphQL, "%v", err)
	}
}

// parseGraphQLName returns the name of the operation that operationName selects in query, or else of its first field.
func parseGraphQLName(query, operationName string) (string, error) {
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Name: "document", Input: query}, maxGraphQLTokens)
	if err != nil {
		return "", fmt.Errorf("invalid GraphQL: %w", err)
	}
	operation := document.Operations.ForName(operationName)
	switch {
	case operation == nil:
		return "", fmt.Errorf("expected one GraphQL operation, got %d", len(document.Operations))
	case operation.Operation == ast.Subscription:
		return "", errors.New("expected a query or a mutation; subscriptions are not supported")
	}
	name := operation.Name
	for _, selection := range operation.SelectionSet {
		if field, isField := selection.(*ast.Field); isField {
			name = cmp.Or(name, field.Name)
		}
	}
	return cmp.Or(name, string(operation.Operation)), nil
}
