package link

import (
	"regexp"
	"strings"
)

// postgresDialect is PostgreSQL's SQL, with standard_conforming_strings on.
type postgresDialect struct{}

// postgresReadOnlyFunctions includes the transaction-level locks, which don't count as writes.
var postgresReadOnlyFunctions = newWordSet(`
	array_agg array_length bool_and bool_or cardinality clock_timestamp current_setting date_trunc generate_series hashtext
	hashtextextended json_agg json_build_array json_build_object jsonb_agg jsonb_build_array jsonb_build_object make_interval
	pg_advisory_xact_lock pg_advisory_xact_lock_shared pg_backend_pid pg_is_in_recovery pg_try_advisory_xact_lock
	row_to_json string_agg to_char to_json to_jsonb to_timestamp unnest`)

var pingPattern = regexp.MustCompile(`(?i)^SELECT (\?(( AS)? \S+)?|(pg_catalog\.)?((version|pg_backend_pid)\(\)|set_config\(\?\)))$`)

func (postgresDialect) classifyStatement(n normalizer, _ string) statement {
	name, role := n.String(), roleMessage
	switch verb := strings.ToUpper(n.tokens[0].text); verb {
	case "BEGIN", "START", "SAVEPOINT", "RELEASE", "SET", "RESET", "SHOW", "DISCARD", "DEALLOCATE", "LISTEN", "UNLISTEN":
		role = roleIgnored
	case "PREPARE":
		if !n.hasModifier("TRANSACTION") {
			role = roleIgnored
		}
	case "COMMIT", "END":
		if !n.hasModifier("PREPARED") {
			name, role = "COMMIT", roleTransactionEnd
		}
	case "ROLLBACK", "ABORT":
		if n.hasModifier("TO") {
			role = roleIgnored
		} else if !n.hasModifier("PREPARED") {
			name, role = "ROLLBACK", roleTransactionEnd
		}
	case "COPY":
		role = roleCopy
	case "SELECT":
		if len(n.tokens) <= 7 && pingPattern.MatchString(name) {
			role = roleIgnored
		}
	}
	return statement{name: name, role: role, isReadOnly: isReadOnlyStatement(n.tokens, postgresReadOnlyFunctions)}
}

func (postgresDialect) hasCompoundBody([]token) bool { return false }

func (postgresDialect) scanToken(source string) (length int, text string) {
	switch c := source[0]; {
	case c <= ' ':
		return 1, ""
	case strings.HasPrefix(source, "--"):
		return skipMatchingBytes(source, 2, func(c byte) bool { return c != '\n' && c != '\r' }), ""
	case strings.HasPrefix(source, "/*"):
		return scanComment(source), ""
	case c == '\'':
		return scanQuotedText(source, 0, false), placeholder
	case c == '"', c == '`': // The backtick makes this lexer accept the names of MySQL's statements too.
		length = scanQuotedText(source, 0, false)
	case isDigit(c), c == '.' && len(source) > 1 && isDigit(source[1]):
		return scanNumber(source), placeholder
	case c == '$':
		return scanDollarToken(source), placeholder
	case isLetter(c):
		length = skipMatchingBytes(source, 1, isIdentifierPart)
		if strings.HasPrefix(source[length:], "'") && isOneOf(source[:length], "E", "B", "X", "N") {
			return scanQuotedText(source, length, c == 'E' || c == 'e'), placeholder
		}
	case strings.HasPrefix(source, "::"):
		length = 2
	case strings.IndexByte(operatorCharacters, c) >= 0:
		// A later minus starts a number or a comment, as in "=-1".
		length = 1
		for length < len(source) && source[length] != '-' && strings.IndexByte(operatorCharacters, source[length]) >= 0 && !strings.HasPrefix(source[length:], "/*") {
			length++
		}
	default:
		length = 1
	}
	return length, source[:length]
}

func scanComment(source string) int {
	depth := 0
	for i := 0; i+1 < len(source); i++ {
		switch source[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			if depth--; depth == 0 {
				return i + 2
			}
			i++
		}
	}
	return len(source)
}

// scanDollarToken returns the length of $1 or of $tag$text$tag$.
func scanDollarToken(source string) int {
	if length := skipMatchingBytes(source, 1, isDigit); length > 1 {
		return length
	}
	length := skipMatchingBytes(source, 1, func(c byte) bool { return isLetter(c) || isDigit(c) })
	if length == len(source) || source[length] != '$' {
		return length
	}
	_, remainder, _ := strings.Cut(source[length+1:], source[:length+1])
	return len(source) - len(remainder)
}
