package faults

import (
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// GetSelector returns the value of Fault.Message that still selects message after an ordinary change to the service.
// It is the verb and table of a SQL statement, the collection and command of a MongoDB message, and the name of any other message.
func GetSelector(message history.Message) string {
	if message.Role != history.Store {
		return message.Name
	}
	if parsedName, ok := link.ParseName(message.Name); ok {
		return parsedName.Selector
	}
	return link.AbbreviateStatements(message.Name)
}

// GetTableAccess returns the tables that the named store message uses, and whether it locks them.
func GetTableAccess(name string) link.TableAccess {
	if parsedName, ok := link.ParseName(name); ok {
		return parsedName.Access
	}
	return link.GetTableAccess(name)
}
