package link

import "strings"

// mysqlOperators are the operators of more than one character, longest first.
var mysqlOperators = []string{"<=>", "->>", "<=", ">=", "<>", "!=", ":=", "<<", ">>", "&&", "||", "->"}

func (d mysqlDialect) scanToken(source string) (length int, text string) {
	switch c := source[0]; {
	case c <= ' ':
		return 1, ""
	case c == '#', strings.HasPrefix(source, "--") && (len(source) == 2 || source[2] <= ' '):
		return skipMatchingBytes(source, 1, func(c byte) bool { return c != '\n' }), ""
	case strings.HasPrefix(source, "/*!"), strings.HasPrefix(source, "/*M!"):
		// The server executes the content of such a comment, so only its delimiters and version number are omitted.
		return skipMatchingBytes(source, strings.IndexByte(source, '!')+1, isDigit), ""
	case strings.HasPrefix(source, "*/") && !strings.HasPrefix(source, "*/*"):
		return 2, ""
	case strings.HasPrefix(source, "/*"):
		_, remainder, _ := strings.Cut(source[2:], "*/")
		return len(source) - len(remainder), ""
	case d.isStringQuote(c):
		return scanQuotedText(source, 0, d.hasBackslashEscapes), placeholder
	case c == '`', c == '"':
		length = scanQuotedText(source, 0, false)
	case isDigit(c), c == '.' && len(source) > 1 && isDigit(source[1]):
		return scanNumber(source), placeholder
	case c == '@':
		length = skipMatchingBytes(source, 1, func(c byte) bool { return c == '@' || isIdentifierPart(c) })
	case isIdentifierPart(c):
		length = skipMatchingBytes(source, 1, isIdentifierPart)
		// A prefix, as in x'1F' or _binary 'a', is part of its literal.
		quoteIndex := length
		if c == '_' {
			quoteIndex = skipMatchingBytes(source, length, func(c byte) bool { return c == ' ' })
		}
		if quoteIndex < len(source) && d.isStringQuote(source[quoteIndex]) && (c == '_' || isOneOf(source[:length], "B", "X", "N")) {
			return scanQuotedText(source, quoteIndex, d.hasBackslashEscapes), placeholder
		}
	default:
		for _, operator := range mysqlOperators {
			if operator[0] == c && strings.HasPrefix(source, operator) {
				return len(operator), operator
			}
		}
		length = 1
	}
	return length, source[:length]
}

func (d mysqlDialect) isStringQuote(c byte) bool { return c == '\'' || c == '"' && !d.hasANSIQuotes }
