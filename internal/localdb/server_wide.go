package localdb

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// This file handles replication slots and prepared transactions. Their names are server-wide, and they prevent DROP DATABASE.

// releaseSlotsSQL ends the sessions that stream from the slots of the database %[1]s. DROP DATABASE removes only inactive slots.
const releaseSlotsSQL = `DO $$ BEGIN
	WHILE EXISTS (SELECT FROM pg_replication_slots WHERE database = '%[1]s' AND active) LOOP
		PERFORM pg_terminate_backend(active_pid), pg_sleep(0.01) FROM pg_replication_slots WHERE database = '%[1]s' AND active;
	END LOOP;
END $$`

// HasReplicationSlot reports whether a database that p has created has a replication slot.
func (p *Postgres) HasReplicationSlot(ctx context.Context) (bool, error) {
	p.mu.Lock()
	names := slices.Collect(maps.Keys(p.createdDatabases))
	p.mu.Unlock()
	reader := p.NewReader(&Database{Name: p.adminConfig.Database})
	defer reader.Close()
	rows, err := reader.QueryRows(ctx, "SELECT slot_name FROM pg_replication_slots WHERE database = ANY (string_to_array($1, ','))", strings.Join(names, ","))
	return len(rows) > 0, err
}

func (p *Postgres) rollBackPreparedTransactions(ctx context.Context, databaseName string) error {
	db := &Database{Name: databaseName}
	reader := p.NewReader(db)
	defer reader.Close()
	rows, err := reader.QueryRows(ctx, "SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts WHERE database = current_database()")
	if len(rows) == 0 {
		return err
	}
	var statements []string
	for _, row := range rows {
		statements = append(statements, *row[0].Value)
	}
	return executeSQL(ctx, p.getAdminConfig(db), statements...)
}
