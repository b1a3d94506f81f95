package localdb

import (
	"context"
	"database/sql"
	"encoding/hex"
	"math/big"
	"unicode/utf8"
)

// MySQLReader runs read-only queries as the database's user. It connects on first use, and is safe for concurrent use.
type MySQLReader struct{ pool *sql.DB }

// NewReader returns a reader of the database.
func (d *MySQLDatabase) NewReader() (*MySQLReader, error) {
	pool, err := d.OpenPool()
	return &MySQLReader{pool}, err
}

// QueryRows runs one statement, whose parameters are strings.
func (r *MySQLReader) QueryRows(ctx context.Context, query string, arguments ...string) (rows []Row, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	conn, err := r.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// A read-only transaction wouldn't prevent DDL, which commits it first.
	if _, err := conn.ExecContext(ctx, "SET SESSION TRANSACTION READ ONLY"); err != nil {
		return nil, err
	}
	parameters := make([]any, len(arguments))
	for i, argument := range arguments {
		parameters[i] = argument
	}
	result, err := conn.QueryContext(ctx, query, parameters...)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	columnTypes, err := result.ColumnTypes()
	if err != nil {
		return nil, err
	}
	for result.Next() {
		if len(rows) == maxRowCount {
			return nil, errTooManyRows
		}
		row, err := scanMySQLRow(result, columnTypes)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, result.Err()
}

// scanMySQLRow formats a BIT as a number, and other binary data as hexadecimal, since JSON would replace its bytes.
func scanMySQLRow(result *sql.Rows, columnTypes []*sql.ColumnType) (Row, error) {
	row, destinations := make(Row, len(columnTypes)), make([]any, len(columnTypes))
	for i, columnType := range columnTypes {
		row[i].Name, destinations[i] = columnType.Name(), &row[i].Value
	}
	if err := result.Scan(destinations...); err != nil {
		return nil, err
	}
	for i, column := range row {
		switch {
		case column.Value == nil:
		case columnTypes[i].DatabaseTypeName() == "BIT":
			*column.Value = new(big.Int).SetBytes([]byte(*column.Value)).String()
		case !utf8.ValidString(*column.Value):
			*column.Value = "0x" + hex.EncodeToString([]byte(*column.Value))
		}
	}
	return row, nil
}

// Close closes the reader's connections.
func (r *MySQLReader) Close() error { return r.pool.Close() }
