package template

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// SQLDialect selects the syntax of a query's parameters and literals.
type SQLDialect int

// The dialects of the stores that support SQL.
const (
	PostgresDialect SQLDialect = iota
	MySQLDialect
)

// RenderSQL returns the text as a query with a parameter for each placeholder, and the values of those parameters.
// A placeholder may be inside a string literal, which then becomes a concatenation.
func (t Text) RenderSQL(dialect SQLDialect, values Values) (sql string, arguments []string, err error) {
	// fragments holds the text before, between and after the placeholders.
	fragments := []string{""}
	for _, part := range t.Parts {
		if part.Name == "" {
			fragments[len(fragments)-1] += part.Text
			continue
		}
		value, err := Text{Parts: []Part{part}}.RenderString(values)
		if err != nil {
			return "", nil, err
		}
		fragments, arguments = append(fragments, ""), append(arguments, value)
	}
	if dialect == MySQLDialect {
		return joinMySQLFragments(fragments), arguments, nil
	}
	return joinPostgresFragments(fragments), arguments, nil
}

func joinPostgresFragments(fragments []string) string {
	sql, isInLiteral := fragments[0], false
	for i, fragment := range fragments[1:] {
		if isInLiteral = isInLiteral != (strings.Count(fragments[i], "'")%2 == 1); isInLiteral {
			sql += fmt.Sprintf("' || $%d::text || '%s", i+1, fragment)
		} else {
			sql += fmt.Sprintf("$%d%s", i+1, fragment)
		}
	}
	// A placeholder that is a whole literal takes the type of its column, such as uuid.
	for i := range fragments[1:] {
		sql = strings.Replace(sql, fmt.Sprintf("'' || $%d::text || ''", i+1), fmt.Sprintf("$%d", i+1), 1)
	}
	return sql
}

// mysqlQuotedTextPattern matches a string literal, or else a quoted identifier or comment, in which a quote starts no literal.
var mysqlQuotedTextPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)'(\\.|''|[^'\\])*'|"(\\.|""|[^"\\])*"|` + "`[^`]*`" + `|/\*.*?\*/|(#|--\s)[^\n]*`)
})

func joinMySQLFragments(fragments []string) string {
	const separator = "\x00"
	sql := mysqlQuotedTextPattern().ReplaceAllStringFunc(strings.Join(fragments, separator), func(text string) string {
		if quote := text[:1]; (quote == "'" || quote == `"`) && strings.Contains(text, separator) {
			return " CONCAT(" + strings.ReplaceAll(text, separator, quote+", ?, "+quote) + ")"
		}
		return text
	})
	return strings.ReplaceAll(sql, separator, "?")
}
