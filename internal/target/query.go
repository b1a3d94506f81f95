package target

import (
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/template"
)

// Query reads a list of items from the service: by SQL if that is set, and otherwise by Request.
type Query struct {
	SQL     template.Text
	Request template.Request
	// Items selects the items in the response, or in an array with one object for each row.
	Items template.Path
}

// HasPlaceholder reports whether the query or Items contains ${name}.
func (q *Query) HasPlaceholder(name string) bool {
	return q.SQL.HasPlaceholder(name) || q.Request.HasPlaceholder(name) || q.Items.HasPlaceholder(name)
}

// Describe names the query in a message.
func (q *Query) Describe() string {
	if q.SQL.IsZero() {
		return q.Request.Route.String()
	}
	return "the SQL query"
}

type querySpec struct {
	Request textField `yaml:"request" synonyms:"method,path,url,route" short:"" help:"A method and a path, such as GET /payments?reference=${ref}."`
	SQL     textField `yaml:"sql" help:"A query in place of request. Each row is an item, with a field for each column."`
	messageSpec
	Body      treeField `yaml:"body" help:"A JSON or form-encoded body as a string, sent byte for byte. Set its Content-Type in headers."`
	GraphQL   textField `yaml:"graphql" synonyms:"query,mutation" help:"A GraphQL document with one query or mutation."`
	Variables treeField `yaml:"variables" help:"The variables of graphql."`
	Items     pathField `yaml:"items" help:"The items in the response. A filter may contain ${ref}. Default: $[*]."`
}

// loadOrderQuery loads a query that must select the items of one order, since those of other orders would be reported as duplicates.
func (l *loader) loadOrderQuery(position sourcePosition, spec querySpec, fieldScope scope) Query {
	query, field := Query{Items: l.loadItemsPath(spec.Items, fieldScope)}, spec.Request
	switch {
	case spec.SQL.isSet() == spec.Request.isSet():
		l.recordFieldError(position, "expected either `request` or `sql`")
		return query
	case spec.SQL.isSet():
		l.requireSQLStore(spec.SQL)
		query.SQL, field = l.loadText(spec.SQL, fieldScope), spec.SQL
	default:
		query.Request = l.loadRequest(requestSpec{spec.Request, spec.messageSpec, spec.Body, spec.GraphQL, spec.Variables}, fieldScope)
	}
	if !slices.ContainsFunc(append(listSavedNames(l.target.OrderCalls), "ref", "id", "key", "amount"), query.HasPlaceholder) {
		l.recordFieldError(field, "expected a request that selects one order's records; use ${ref}, ${id} or ${key} in it, "+
			"or a filter such as items: $.data[?@.reference == '${ref}']")
	}
	return query
}

func (l *loader) requireSQLStore(field textField) {
	if !l.target.HasSQLStore() {
		l.recordFieldError(field, "requires a database that paytwice starts, such as ${postgres.url} or ${mysql.url}; for another, use `request`")
	}
}

func (l *loader) loadItemsPath(field pathField, fieldScope scope) template.Path {
	source := strings.TrimSpace(textField(field).String())
	if !strings.Contains(source, "${") {
		return l.loadPath(field, "$[*]")
	}
	text := l.loadTextSource(field.sourcePosition, source, fieldScope)
	return l.parsePath(field.sourcePosition, RenderSample(text)).AttachTemplate(text)
}
