package localdb

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

//go:embed restrict_role.sql
var restrictRoleSQL string

// Privileges select what a service's role may do after its migration.
type Privileges string

// The levels of Privileges, in ascending order.
const (
	// Application is subject to all row-level security, and owns every other table.
	Application Privileges = "application"
	// Owner owns every table, so it is subject only to forced row-level security.
	Owner     Privileges = "owner"
	Superuser Privileges = "superuser"
)

// CreateServiceDatabase creates an empty database with a role of its own. That role is a superuser until restrictRole
// is called, so that a migration can create any extension. If the server's administrator is not a superuser,
// or privileges is Superuser, the database's role is the administrator's and restrictRole does nothing.
func (p *Postgres) CreateServiceDatabase(ctx context.Context, privileges Privileges) (db *Database, restrictRole func(context.Context) error, err error) {
	if db, err = p.CreateDatabase(ctx); err != nil {
		return nil, nil, err
	}
	if privileges == Superuser || !p.isSuperuser {
		return db, func(context.Context) error { return nil }, nil
	}
	db.User, db.Password = db.Name, rand.Text()
	verifier, err := buildSCRAMVerifier(db.Password)
	if err != nil {
		return nil, nil, err
	}
	// Without NOINHERIT, the policies of every role that the service may switch to would apply to it at once.
	createRoleSQL := fmt.Sprintf(`CREATE ROLE %[1]s LOGIN SUPERUSER CREATEDB CREATEROLE REPLICATION NOINHERIT PASSWORD '%[2]s';
		ALTER DATABASE %[1]s OWNER TO %[1]s; ALTER SCHEMA public OWNER TO %[1]s`, db.Name, verifier)
	adminConfig := p.getAdminConfig(db)
	if err := executeSQL(context.WithoutCancel(ctx), adminConfig, createRoleSQL); err != nil {
		return nil, nil, fmt.Errorf("create a role on %s: %w", db.getAddress(), err)
	}
	return db, func(ctx context.Context) error {
		settingsSQL := fmt.Sprintf("SET paytwice.role = '%s'; SET paytwice.privileges = '%s';\n", db.User, privileges)
		if err := executeSQL(ctx, adminConfig, settingsSQL+restrictRoleSQL); err != nil {
			return fmt.Errorf("restrict the service's PostgreSQL role: %w", err)
		}
		return nil
	}, nil
}

// getAdminConfig returns the parameters of a direct connection to db as the server's administrator.
func (p *Postgres) getAdminConfig(db *Database) *pgconn.Config {
	config := p.adminConfig.Copy()
	config.Database = db.Name
	return config
}
