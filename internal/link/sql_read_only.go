package link

import "strings"

// readOnlyCallNames are the words that can precede a parenthesis in a statement that writes nothing, in every dialect:
// SQL's keywords, types and common functions.
var readOnlyCallNames = newWordSet(`
	all and any array as between by case cast distinct else except exists filter from group having ilike in intersect is join
	lateral like limit materialized not offset on or over row select some then union using values when where with
	char decimal interval numeric timestamp timestamptz varchar varying
	abs avg ceil coalesce concat count extract floor greatest least length lower max min now nullif round row_number sum trim upper`)

func newWordSet(words string) map[string]bool {
	wordSet := map[string]bool{}
	for word := range strings.FieldsSeq(strings.ToUpper(words)) {
		wordSet[word] = true
	}
	return wordSet
}

// isReadOnlyStatement reports whether tokens are a query with no data-modifying clause and no call of a function that may write.
func isReadOnlyStatement(tokens []token, readOnlyFunctions map[string]bool) bool {
	return isOneOf(tokens[0].text, "SELECT", "WITH", "VALUES", "TABLE", "(") && !containsWrite(tokens, readOnlyFunctions)
}

// containsWrite reports whether the tokens after the verb have a data-modifying clause, or call a function that is in neither
// readOnlyCallNames nor the dialect's readOnlyFunctions.
func containsWrite(tokens []token, readOnlyFunctions map[string]bool) bool {
	for i := 1; i < len(tokens); i++ {
		previousText, text := tokens[i-1].text, tokens[i].text
		// The parenthesis after an alias contains its column names.
		isAlias := i > 1 && isOneOf(tokens[i-2].text, "AS", "WITH", "RECURSIVE", ")")
		switch {
		case isOneOf(text, "INTO", "DELETE"), isOneOf(text, "UPDATE") && !isOneOf(previousText, "FOR", "KEY"):
			return true
		case text == "(" && isIdentifier(previousText) && !isAlias:
			if name := strings.ToUpper(previousText); !readOnlyCallNames[name] && !readOnlyFunctions[name] {
				return true
			}
		}
	}
	return false
}
