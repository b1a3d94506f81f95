package link

import (
	"slices"
	"strings"
)

// AbbreviateStatements reduces each SQL statement in a message's name to its verb and table, such as "UPDATE payments".
// A statement that has neither a table nor a function, and a command of another protocol, are unchanged.
func AbbreviateStatements(name string) string {
	var selectors []string
	for text := range strings.SplitSeq(name, "; ") {
		prefix := ""
		if verb, lastStatement, ok := strings.Cut(text, " after "); ok && isOneOf(verb, "COMMIT", "ROLLBACK") {
			prefix, text = verb+" after ", lastStatement
		}
		if selector := prefix + abbreviateStatement(text); !slices.Contains(selectors, selector) {
			selectors = append(selectors, selector)
		}
	}
	return strings.Join(selectors, "; ")
}

// abbreviateStatement prefers the first write, which may be in a common table expression.
func abbreviateStatement(text string) string {
	tokens := tokenizeName(text)
	if len(tokens) == 0 || !isOneOf(tokens[0].text, "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "WITH", "(") {
		return text
	}
	for i, t := range tokens {
		// UPDATE also occurs in FOR UPDATE, DO UPDATE and KEY UPDATE, which start no statement.
		if isOneOf(t.text, "INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE") && (i == 0 || isOneOf(tokens[i-1].text, "(", ")")) {
			if table := readWrittenTable(tokens[i:]); table != "" {
				return strings.ToUpper(t.text) + " " + table
			}
		}
	}
	if source := findQuerySource(tokens); source != "" {
		return "SELECT " + source
	}
	return text
}

// findQuerySource returns the first table of the outermost query that has one, or else the function that the query starts with.
// A subquery in the column list is then irrelevant.
func findQuerySource(tokens []token) (source string) {
	depth, sourceDepth := 0, len(tokens)
	for i, t := range tokens {
		switch {
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
		case isOneOf(t.text, "FROM") && depth < sourceDepth && !isOneOf(tokens[i-1].text, "DISTINCT"):
			if table := readName(tokens[i+1:]); table != "" {
				source, sourceDepth = table, depth
			}
		}
	}
	if source == "" && slices.ContainsFunc(tokens, func(t token) bool { return t.text == "(" }) {
		return readName(tokens[1:])
	}
	return source
}

// readWrittenTable returns the first table of the write whose verb is tokens[0], or "".
func readWrittenTable(tokens []token) string {
	verb, tokens := tokens[0].text, tokens[1:]
	if isOneOf(verb, "DELETE") {
		// In MySQL, modifiers and aliases can precede FROM.
		return readName(tokens[max(0, slices.IndexFunc(tokens, func(t token) bool { return isOneOf(t.text, "FROM") })):])
	}
	for len(tokens) > 1 && isOneOf(tokens[0].text, "IGNORE", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED") && !isOneOf(tokens[1].text, "SET") {
		tokens = tokens[1:]
	}
	return readName(tokens)
}

// readName returns the name that tokens start with, without its schema and quotes, or "".
func readName(tokens []token) string {
	for len(tokens) > 0 && isOneOf(tokens[0].text, "INTO", "FROM", "ONLY") {
		tokens = tokens[1:]
	}
	for len(tokens) > 2 && tokens[1].text == "." {
		tokens = tokens[2:]
	}
	if len(tokens) == 0 || !isIdentifier(tokens[0].text) {
		return ""
	}
	return strings.Trim(tokens[0].text, "\"`")
}
