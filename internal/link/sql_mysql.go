package link

import (
	"slices"
	"strings"
)

// mysqlDialect is the SQL of MySQL and MariaDB, under one connection's sql_mode.
type mysqlDialect struct{ hasBackslashEscapes, hasANSIQuotes bool }

// mysqlReadOnlyFunctions includes those that release a named lock. They can't fail on a live connection,
// and an injected error would leave the lock held for the connection's lifetime.
var mysqlReadOnlyFunctions = newWordSet(`
	against binary datetime div index key match partition regexp rlike xor
	adddate bin_to_uuid ceiling char_length concat_ws connection_id convert convert_tz curdate current_timestamp current_user
	database date date_add date_format date_sub datediff field find_in_set found_rows from_unixtime group_concat hex if ifnull isnull
	json_array json_arrayagg json_contains json_contains_path json_extract json_length json_object json_objectagg json_unquote json_value
	last_insert_id left locate md5 mod rand release_all_locks release_lock replace right row_count schema sha1 sha2 substr substring
	sysdate time_to_sec timediff timestampadd timestampdiff unhex unix_timestamp user utc_timestamp uuid uuid_to_bin version`)

func (mysqlDialect) hasCompoundBody(tokens []token) bool {
	if len(tokens) < 2 {
		return false
	}
	if isOneOf(tokens[0].text, "CREATE", "ALTER") {
		// The type of the object follows optional clauses, such as DEFINER = CURRENT_USER().
		typeIndex := slices.IndexFunc(tokens, func(t token) bool {
			return isOneOf(t.text, "PROCEDURE", "FUNCTION", "TRIGGER", "EVENT", "TABLE", "INDEX", "VIEW")
		})
		return typeIndex > 0 && !isOneOf(tokens[typeIndex].text, "TABLE", "INDEX", "VIEW") && containsWord(tokens, "BEGIN", "THEN")
	}
	// MariaDB also executes compound statements outside stored programs.
	return isOneOf(tokens[0].text, "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR") || isOneOf(tokens[0].text, "BEGIN") && isOneOf(tokens[1].text, "NOT")
}

func (d mysqlDialect) classifyStatement(n normalizer, query string) statement {
	// MariaDB's SET STATEMENT variable = value FOR executes the statement that follows it.
	if isOneOf(n.tokens[0].text, "SET") && n.hasModifier("STATEMENT") {
		n.tokens = n.tokens[1+slices.IndexFunc(n.tokens[:len(n.tokens)-1], func(t token) bool { return isOneOf(t.text, "FOR") }):]
	}
	s := statement{name: n.String(), role: roleMessage, verb: strings.ToUpper(n.tokens[0].text), isReadOnly: isReadOnlyStatement(n.tokens, mysqlReadOnlyFunctions)}
	if d.hasCompoundBody(n.tokens) {
		s.isProcedural = true
		return s
	}
	switch s.verb {
	case "USE", "SHOW", "SAVEPOINT", "RELEASE", "PREPARE", "DEALLOCATE", "UNLOCK", "KILL":
		s.role = roleIgnored
	case "COMMIT", "BEGIN", "START":
		// The start of a transaction commits the open one. If there is none, it isn't a message.
		s.name, s.role = "COMMIT", roleTransactionEnd
	case "ROLLBACK":
		if s.name, s.role = "ROLLBACK", roleTransactionEnd; n.hasModifier("TO") {
			s.role = roleIgnored
		}
	case "XA":
		if !n.hasModifier("PREPARE") && !n.hasModifier("COMMIT") {
			s.role = roleIgnored
		}
	case "LOAD":
		if containsWord(n.tokens, "LOCAL") {
			s.role = roleCopy
		}
	case "CALL", "EXECUTE":
		s.isProcedural = true
	case "SELECT", "DO", "SET":
		if enablesAutocommit(n.tokens, query) {
			s.name, s.role = "COMMIT", roleTransactionEnd
		} else if !readsTable(n.tokens) && !containsWrite(n.tokens, mysqlReadOnlyFunctions) {
			// Drivers read and set variables on each new connection, and ping with SELECT 1 or DO 1.
			s.role = roleIgnored
		}
	case "(":
		s.verb = "SELECT"
	}
	return s
}

// enablesAutocommit reports whether tokens are SET autocommit = 1, which commits the open transaction.
func enablesAutocommit(tokens []token, query string) bool {
	nameIndex := slices.IndexFunc(tokens, func(t token) bool { return isOneOf(t.text, "AUTOCOMMIT", "@@AUTOCOMMIT") })
	if !isOneOf(tokens[0].text, "SET") || nameIndex < 0 || nameIndex+2 >= len(tokens) {
		return false
	}
	valueOffset := tokens[nameIndex+2].offset
	return isOneOf(query[valueOffset:skipMatchingBytes(query, valueOffset, isIdentifierPart)], "1", "ON", "TRUE")
}

func readsTable(tokens []token) bool {
	for i, t := range tokens[:len(tokens)-1] {
		if isOneOf(t.text, "FROM") && !isOneOf(tokens[i+1].text, "DUAL") {
			return true
		}
	}
	return false
}
