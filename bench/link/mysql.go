package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
)

func startMySQLWorkloads(ctx context.Context) (workloads []workload, stopServer func(), err error) {
	server, err := localdb.StartMySQL(ctx)
	if err != nil {
		return nil, func() {}, err
	}
	stopServer = func() { server.Close() }
	database, err := server.CreateDatabase(ctx)
	if err != nil {
		return nil, stopServer, err
	}
	pool, err := database.OpenPool()
	if err != nil {
		return nil, stopServer, err
	}
	defer pool.Close()
	_, err = pool.ExecContext(ctx, "CREATE TABLE payments (id int PRIMARY KEY) SELECT 0 AS id, 'succeeded' AS status")
	return []workload{
		{"MySQL, prepared", link.MySQL, database.Address, newMySQLConnector(*database, true)},
		{"MySQL, text", link.MySQL, database.Address, newMySQLConnector(*database, false)},
	}, stopServer, err
}

func newMySQLConnector(database localdb.MySQLDatabase, isPrepared bool) connector {
	const queryPrefix = "SELECT status FROM payments WHERE id < "
	return func(ctx context.Context, proxyAddress string) (func() error, func(), error) {
		database.Address = proxyAddress
		pool, err := database.OpenPool()
		if err != nil {
			return nil, nil, err
		}
		statement, err := pool.PrepareContext(ctx, queryPrefix+"?")
		return func() error {
			var status string
			// A text query is then never in the link's statement cache.
			limit := 1 + rand.Int32N(1<<30)
			if isPrepared {
				return statement.QueryRow(limit).Scan(&status)
			}
			return pool.QueryRow(fmt.Sprint(queryPrefix, limit)).Scan(&status)
		}, func() { pool.Close() }, err
	}
}
