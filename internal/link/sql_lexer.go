package link

import (
	"iter"
	"slices"
)

// placeholder replaces every literal and parameter in a name.
const placeholder = "?"

const operatorCharacters = "+-*/<>=~!@#%^&|?"

type token struct {
	text   string
	offset int
	// followsSpace means that whitespace or a comment precedes the token.
	followsSpace bool
}

// tokenizeName returns the tokens of a message's name in any dialect. A name has no literal and no comment.
func tokenizeName(name string) []token { return slices.Collect(tokenizeSQL(name, postgresDialect{})) }

func tokenizeSQL(query string, dialect sqlDialect) iter.Seq[token] {
	return func(yield func(token) bool) {
		followsSpace := false
		for offset := 0; offset < len(query); {
			length, text := dialect.scanToken(query[offset:])
			if text != "" && !yield(token{text: text, offset: offset, followsSpace: followsSpace}) {
				return
			}
			offset, followsSpace = offset+length, text == ""
		}
	}
}

func scanQuotedText(source string, quoteIndex int, hasBackslashEscapes bool) int {
	for i := quoteIndex + 1; i < len(source); i++ {
		switch {
		case source[i] == '\\' && hasBackslashEscapes, source[i] == source[quoteIndex] && i+1 < len(source) && source[i+1] == source[quoteIndex]:
			i++
		case source[i] == source[quoteIndex]:
			return i + 1
		}
	}
	return len(source)
}

func scanNumber(source string) int {
	length := skipMatchingBytes(source, 1, func(c byte) bool { return isDigit(c) || isLetter(c) || c == '.' })
	if length+1 < len(source) && source[length-1]|0x20 == 'e' && (source[length] == '-' || source[length] == '+') && isDigit(source[length+1]) {
		return skipMatchingBytes(source, length+1, isDigit)
	}
	return length
}

// skipMatchingBytes returns the first index at or after start whose byte doesn't match, or len(source).
func skipMatchingBytes(source string, start int, isMatch func(byte) bool) int {
	for start < len(source) && isMatch(source[start]) {
		start++
	}
	return start
}

// isIdentifier reports whether text, which must not be empty, is a keyword or a name.
func isIdentifier(text string) bool { return isLetter(text[0]) || text[0] == '"' || text[0] == '`' }

func isIdentifierPart(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
