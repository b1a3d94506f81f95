package localdb

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSlotsAndPreparedTransactionsOfAService(t *testing.T) {
	temporaryServer, adminDB := startTestServer(t, false, getDefaultSources())
	createServiceDatabase := func(server *Postgres) *Database {
		db, restrictRole, err := server.CreateServiceDatabase(t.Context(), Application)
		require.NoError(t, err)
		require.NoError(t, restrictRole(t.Context()))
		queryValue(t, connectByURL(t, db.GetURL()), "SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput')")
		return db
	}
	hasSlot := func(server *Postgres) bool {
		exists, err := server.HasReplicationSlot(t.Context())
		require.NoError(t, err)
		return exists
	}

	t.Run("a database with a slot is no template, since a copy would lack the slot", func(t *testing.T) {
		template, err := temporaryServer.CreateTemplate(t.Context(), createServiceDatabase(temporaryServer), nil)
		require.NoError(t, err)
		assert.Nil(t, template)
	})

	t.Run("an active slot and a prepared transaction don't keep a database on an external server", func(t *testing.T) {
		externalServer, err := StartPostgres(t.Context(), Options{URL: adminDB.GetURL()})
		require.NoError(t, err)
		assert.False(t, hasSlot(externalServer), "the slot of another database counts")
		db := createServiceDatabase(externalServer)
		assert.True(t, hasSlot(externalServer))
		require.NoError(t, connectByURL(t, db.GetURL()).Exec(t.Context(), "BEGIN; CREATE TABLE t (); PREPARE TRANSACTION 'it''s'").Close())
		consumer := connectByURL(t, db.GetURL()+"&replication=database")
		consumer.Frontend().Send(&pgproto3.Query{String: "START_REPLICATION SLOT " + db.Name + " LOGICAL 0/0 (proto_version '1', publication_names 'outbox')"})
		require.NoError(t, consumer.Frontend().Flush())
		frame, err := consumer.ReceiveMessage(t.Context())
		require.NoError(t, err)
		require.IsType(t, &pgproto3.CopyBothResponse{}, frame)

		require.NoError(t, externalServer.Close())
		assert.Equal(t, "0", queryValue(t, connectByURL(t, adminDB.GetURL()), "SELECT count(*) FROM pg_database WHERE datname = '"+db.Name+"'"))
	})
}
