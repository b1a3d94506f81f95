package localdb

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	maxRowCount  = 100_000
	queryTimeout = 15 * time.Second
)

var errTooManyRows = fmt.Errorf("the query returned more than %d rows", maxRowCount)

// Reader runs read-only queries as the server's administrator. It connects on first use, and is safe for concurrent use.
type Reader struct {
	config *pgconn.Config

	mu   sync.Mutex
	conn *pgconn.PgConn
}

// NewReader returns a reader of db.
func (p *Postgres) NewReader(db *Database) *Reader {
	config := p.getAdminConfig(db)
	// If row-level security applies to the administrator, a query then fails instead of omitting rows.
	config.RuntimeParams["row_security"], config.RuntimeParams["default_transaction_read_only"] = "off", "on"
	return &Reader{config: config}
}

// Row is one row of a result.
type Row []Column

// Column is a value as text, or nil for NULL.
type Column struct {
	Name  string
	Value *string
}

// String formats the row as "column=value, …".
func (r Row) String() string {
	texts := make([]string, len(r))
	for i, column := range r {
		texts[i] = column.Name + "=" + *cmp.Or(column.Value, new("NULL"))
	}
	return strings.Join(texts, ", ")
}

// MarshalJSON encodes the row as an object.
func (r Row) MarshalJSON() ([]byte, error) {
	valueByName := map[string]*string{}
	for _, column := range r {
		valueByName[column.Name] = column.Value
	}
	return json.Marshal(valueByName)
}

// QueryRows runs one statement, whose parameters have the types that the server infers.
func (r *Reader) QueryRows(ctx context.Context, sql string, arguments ...string) (rows []Row, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if r.conn == nil || r.conn.IsClosed() {
		if r.conn, err = pgconn.ConnectConfig(ctx, r.config); err != nil {
			return nil, err
		}
	}
	parameters := make([][]byte, len(arguments))
	for i, argument := range arguments {
		parameters[i] = []byte(argument)
	}
	result := r.conn.ExecParams(ctx, sql, parameters, nil, nil, nil)
	for len(rows) <= maxRowCount && result.NextRow() {
		row := make(Row, len(result.Values()))
		for i, value := range result.Values() {
			if row[i].Name = result.FieldDescriptions()[i].Name; value != nil {
				row[i].Value = new(string(value))
			}
		}
		rows = append(rows, row)
	}
	if _, err = result.Close(); len(rows) > maxRowCount {
		return nil, errTooManyRows
	}
	return rows, err
}

// Close closes the reader's connection, if it has one.
func (r *Reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conn == nil {
		return nil
	}
	return r.conn.Close(context.Background())
}
