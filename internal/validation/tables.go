package validation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// This file searches the tables that a payment writes for its order. A query that fails only costs a suggestion.

// Database is the SQL store of a running stack.
type Database interface {
	QueryRows(ctx context.Context, sql string, arguments ...string) ([]localdb.Row, error)
	GetSQLDialect() template.SQLDialect
}

// table has a column with an identifier of the order.
type table struct {
	database             Database
	schema, name, column string
	// placeholder is ${ref} or ${id}. getIdentifier returns its value in a run.
	placeholder   string
	getIdentifier func(*run) string
	// records are the rows of the payment's order.
	records    []template.Document
	isInserted bool
}

// listTables returns, in lower case, the tables of the statements that match verbPattern and have changed data.
func listTables(h *history.History, verbPattern *regexp.Regexp) (names []string) {
	for _, m := range h.Messages {
		if m.Role == history.Store && !m.IsReadOnly && !m.IsEmpty && verbPattern.MatchString(m.Name) {
			names = append(names, faults.GetTableAccess(m.Name).Tables...)
		}
	}
	return names
}

var (
	plainNamePattern = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	reservedNames    = strings.Fields("order user group key table check references transaction from to limit")
)

func (t table) quoteName(name string) string {
	if plainNamePattern.MatchString(name) && !slices.Contains(reservedNames, name) {
		return name
	}
	quote := `"`
	if t.database.GetSQLDialect() == template.MySQLDialect {
		quote = "`"
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

func (t table) formatSource() string {
	if t.schema == "" || t.schema == "public" {
		return t.quoteName(t.name)
	}
	return t.quoteName(t.schema) + "." + t.quoteName(t.name)
}

func (t table) formatQuery(columns string) string {
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s = %s", columns, t.formatSource(), t.quoteName(t.column), t.placeholder)
}

// queryRecords returns the first rows whose column has the identifier of the run's order. It compares text, so a column can have any type.
func (t table) queryRecords(ctx context.Context, orderRun *run) []template.Document {
	condition := "CAST(%s AS text) = $1"
	if t.database.GetSQLDialect() == template.MySQLDialect {
		condition = "CAST(%s AS BINARY) = ?"
	}
	rows, _ := t.database.QueryRows(ctx, fmt.Sprintf("SELECT * FROM %s WHERE "+condition+" LIMIT 10", t.formatSource(), t.quoteName(t.column)), t.getIdentifier(orderRun))
	var records []template.Document
	for _, row := range rows {
		text, _ := json.Marshal(row) // A row has only strings and nulls.
		records = append(records, template.ParseDocument("application/json", text))
	}
	return records
}

// listColumns returns a table for each column of the named tables.
func listColumns(ctx context.Context, database Database, tableNames []string) (columns []table) {
	sql := "SELECT table_schema, table_name, column_name FROM information_schema.columns WHERE table_schema NOT IN ('pg_catalog', 'information_schema')"
	if database.GetSQLDialect() == template.MySQLDialect {
		sql = "SELECT '', table_name, column_name FROM information_schema.columns WHERE table_schema = DATABASE()"
	}
	rows, _ := database.QueryRows(ctx, sql+" ORDER BY table_schema, table_name, ordinal_position")
	for _, row := range rows {
		if slices.Contains(tableNames, strings.ToLower(*row[1].Value)) {
			columns = append(columns, table{database: database, schema: *row[0].Value, name: *row[1].Value, column: *row[2].Value})
		}
	}
	return columns
}

// searchTables returns each table that the payment writes and that has its reference or its id, starting with the most likely table of payments.
func searchTables(ctx context.Context, database Database, payment operationRun) (tables []table) {
	if database == nil {
		return nil
	}
	getReference := func(orderRun *run) string { return orderRun.Traces[0].OrderReference }
	getID := func(orderRun *run) string {
		id, _ := operationRun{orderRun, payment.spec, 0}.findID()
		return id
	}
	columns := listColumns(ctx, database, listTables(payment.History, regexp.MustCompile(`(?i)\b(INSERT|REPLACE|UPDATE)\b`)))
	insertedNames := listTables(payment.History, regexp.MustCompile(`(?i)\bINSERT\b`))
	for _, identifier := range []table{{placeholder: "${ref}", getIdentifier: getReference}, {placeholder: "${id}", getIdentifier: getID}} {
		value := identifier.getIdentifier(payment.run)
		for _, candidate := range columns {
			candidate.placeholder, candidate.getIdentifier = identifier.placeholder, identifier.getIdentifier
			if value == "" || slices.ContainsFunc(tables, func(t table) bool { return t.name == candidate.name }) || len(value) < executor.MinTokenLength && !candidate.hasIdentifierName() {
				continue
			}
			candidate.isInserted = slices.Contains(insertedNames, strings.ToLower(candidate.name))
			if candidate.records = candidate.queryRecords(ctx, payment.run); len(candidate.records) > 0 {
				tables = append(tables, candidate)
			}
		}
	}
	slices.SortStableFunc(tables, func(a, b table) int { return cmp.Compare(b.scoreAsPayments(), a.scoreAsPayments()) })
	return tables
}

// hasIdentifierName reports whether the column's name fits its placeholder. A short serial id equals many unrelated values.
func (t table) hasIdentifierName() bool {
	name := yamlfile.NormalizeName(t.column)
	if name == "id" {
		name = strings.TrimSuffix(yamlfile.NormalizeName(t.name), "s") + name
	}
	if t.placeholder == "${id}" {
		return strings.HasSuffix(name, "id") && infer.IsPaymentName(name)
	}
	return slices.ContainsFunc([]string{"order", "orderid", "ordernumber", "cartid", "invoiceid", "ref", "reference"}, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// isInternal reports whether the table's name is that of a log, a queue or a store of keys, which may have a row for each attempt.
func (t table) isInternal() bool {
	return template.ContainsAnyWord(t.name, "idempoten", "outbox", "inbox", "event", "job", "queue", "log", "audit", "attempt", "webhook", "lock", "session", "key")
}

func (t table) scoreAsPayments() (score int) {
	// Each condition outweighs those before it.
	for i, isMet := range []bool{t.placeholder == "${ref}", infer.IsPaymentName(t.name), !t.records[0].InferPath(infer.StatusNames...).IsZero(), !t.isInternal()} {
		if isMet {
			score += 1 << i
		}
	}
	return score
}

// suggestSideEffects returns an entry for each table, other than that of payments, in which the order has one inserted row that no query reads.
func (r *Recorder) suggestSideEffects(tables []table) []Suggestion {
	var lines []string
	watchedNames := faults.GetTableAccess(strings.Join(r.target.ListSQLQueries(), "; ")).Tables
	for i, t := range tables {
		isPayments := i == 0 && (r.target.Lookup == nil || r.target.Lookup.SQL.IsZero())
		if !isPayments && t.isInserted && !t.isInternal() && len(t.records) == 1 && t.placeholder == "${ref}" && !slices.Contains(watchedNames, strings.ToLower(t.name)) {
			lines = append(lines, fmt.Sprintf("%s: {sql: %s}", yamlfile.FormatFlowScalar(t.name), yamlfile.FormatFlowScalar(t.formatQuery("*"))))
		}
	}
	if lines == nil {
		return nil
	}
	return newSuggestion("side-effects", "A payment also inserts one row into each of these tables. If that must happen exactly once, add under `side-effects`:", lines...)
}
