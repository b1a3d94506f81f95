package localdb

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

//go:embed is_copyable.sql
var isCopyableSQL string

// CreateTemplate returns a copy of db that no service uses, from which CopyDatabase creates databases. It returns nil if a copy
// would differ from a database that had been migrated itself: if db has settings or a slot, or contains one of uniqueValues.
// It also does on an external server. Otherwise it closes the connections to db.
func (p *Postgres) CreateTemplate(ctx context.Context, db *Database, uniqueValues []string) (*Database, error) {
	if p.cluster == nil {
		// Its databases are dropped one by one, each with its role.
		return nil, nil
	}
	patterns := []string{db.Name}
	for _, value := range uniqueValues {
		patterns = append(patterns, regexp.QuoteMeta(value))
	}
	conn, err := pgconn.ConnectConfig(ctx, p.getAdminConfig(db))
	if err != nil {
		return nil, err
	}
	result := conn.ExecParams(ctx, isCopyableSQL, [][]byte{[]byte(`\m(` + strings.Join(patterns, "|") + `)\M`)}, nil, nil, nil).Read()
	if err := conn.Close(ctx); result.Err != nil || err != nil || string(result.Rows[0][0]) != "t" {
		return nil, result.Err
	}
	if err := executeSQL(ctx, p.adminConfig, fmt.Sprintf("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '%s' AND backend_type = 'client backend'", db.Name)); err != nil {
		return nil, err
	}
	return p.CopyDatabase(ctx, db)
}

// CopyDatabase creates a database with the content and the role of source, which must have no connection.
func (p *Postgres) CopyDatabase(ctx context.Context, source *Database) (*Database, error) {
	return p.createDatabase(ctx, *source, "TEMPLATE "+source.Name+" OWNER "+source.User)
}
