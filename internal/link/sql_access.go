package link

import (
	"slices"
	"strings"
)

// TableAccess describes how the statements of a message use tables. It is zero for a command of another protocol.
type TableAccess struct {
	// Tables are in lower case, without their schema. A table that follows a comma is omitted, unless it is updated.
	Tables []string
	// TakesLock means that a query locks rows, or takes an advisory or named lock.
	TakesLock bool
}

// GetTableAccess parses the name of a message. A COMMIT or ROLLBACK has the access of the statement that it follows.
func GetTableAccess(name string) (access TableAccess) {
	tokens := tokenizeName(name)
	// updateDepth is the depth of the parentheses in the table list of an UPDATE, or -1 outside that list.
	updateDepth := -1
	for i, t := range tokens {
		isAfter := func(words ...string) bool { return i > 0 && isOneOf(tokens[i-1].text, words...) }
		var table string
		switch {
		case i > 1 && isOneOf(t.text, "UPDATE") && isOneOf(tokens[i-2].text, "DUPLICATE"):
			// A column follows ON DUPLICATE KEY UPDATE.
		case isOneOf(t.text, "UPDATE", "SHARE") && isAfter("FOR", "KEY"), isOneOf(t.text, "MODE") && isAfter("SHARE"),
			isOneOf(t.text, "GET_LOCK"), strings.Contains(strings.ToLower(t.text), "advisory_"):
			access.TakesLock = true
		case isOneOf(t.text, "UPDATE"):
			table, updateDepth = readWrittenTable(tokens[i:]), 0
		case isOneOf(t.text, "INSERT", "REPLACE"):
			table = readWrittenTable(tokens[i:])
		case isOneOf(t.text, "FROM", "JOIN", "STRAIGHT_JOIN", "INTO"), t.text == "," && updateDepth == 0:
			table = readName(tokens[i+1:])
		case isOneOf(t.text, "SET"):
			updateDepth = -1
		case t.text == "(" && updateDepth >= 0:
			updateDepth++
		case t.text == ")" && updateDepth >= 0:
			updateDepth--
		}
		// SET follows the UPDATE of an upsert, and VALUES the INSERT of a MERGE.
		if table = strings.ToLower(table); !isOneOf(table, "", "set", "values") && !slices.Contains(access.Tables, table) {
			access.Tables = append(access.Tables, table)
		}
	}
	return access
}
