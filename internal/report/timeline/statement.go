package timeline

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxStatementLength is the length above which a statement is abbreviated.
	maxStatementLength = 110
	// maxListLength is the number of bytes that an abbreviated list keeps, apart from its first word.
	maxListLength = 24
)

var (
	// listKeywords precede a list of columns or values, and clauseKeywords end one.
	listKeywords   = []string{"SELECT", "INTO", "VALUES", "SET", "RETURNING"}
	clauseKeywords = []string{"FROM", "WHERE", "VALUES", "SELECT", "ON", "RETURNING", "FOR"}

	quotedQualifierPattern = regexp.MustCompile("[\"`]\\w+[\"`]\\.")
	quoteRemover           = strings.NewReplacer(`"`, "", "`", "")
)

// AbbreviateStatement shortens a long statement. It omits the quotes and most of each column list first, and then the middle,
// because the table, the condition and a final clause such as FOR UPDATE determine what a statement does.
func AbbreviateStatement(statement string) string {
	if len(statement) <= maxStatementLength {
		return statement
	}
	if !strings.Contains(strings.ToUpper(statement), " JOIN ") {
		statement = quotedQualifierPattern.ReplaceAllString(statement, "")
	}
	if statement = quoteRemover.Replace(statement); len(statement) > maxStatementLength {
		statement = abbreviateLists(strings.Fields(statement))
	}
	if utf8.RuneCountInString(statement) <= 2*maxStatementLength {
		return statement
	}
	runes := []rune(statement)
	return string(runes[:maxStatementLength]) + " … " + string(runes[len(runes)-maxStatementLength+3:])
}

func abbreviateLists(words []string) string {
	var parts []string
	for len(words) > 0 {
		keyword := words[0]
		parts, words = append(parts, keyword), words[1:]
		if !slices.Contains(listKeywords, strings.ToUpper(strings.TrimLeft(keyword, "("))) {
			continue
		}
		if wordCount := countListWords(words); wordCount > 0 {
			parts, words = append(parts, abbreviateList(words[:wordCount])), words[wordCount:]
		}
	}
	return strings.Join(parts, " ")
}

// countListWords returns the number of words before the next clause, or before the end of the enclosing parentheses.
func countListWords(words []string) int {
	depth := 0
	for i, word := range words {
		if depth == 0 && slices.Contains(clauseKeywords, strings.ToUpper(word)) {
			return i
		}
		if depth += countOpenParentheses(word); depth < 0 {
			return i
		}
	}
	return len(words)
}

// abbreviateList keeps the leading items of a list, and at least one.
func abbreviateList(words []string) string {
	list := strings.Join(words, " ")
	firstItemEnd := strings.Index(list, ", ")
	if firstItemEnd < 0 || len(list) <= len(words[0])+2*maxListLength {
		return list
	}
	prefix := list[:max(firstItemEnd, strings.LastIndex(list[:len(words[0])+maxListLength], ", "))]
	return prefix + ", …" + strings.Repeat(")", max(0, countOpenParentheses(prefix)))
}

func countOpenParentheses(text string) int {
	return strings.Count(text, "(") - strings.Count(text, ")")
}
