package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
)

// workload is a real client and server with minimal work per message, so that the proxy's cost is measurable.
type workload struct {
	name          string
	protocol      link.Protocol
	serverAddress string
	connect       connector
}

type connector func(ctx context.Context, proxyAddress string) (call func() error, disconnect func(), err error)

// workloadStarters start one server each. A starter returns a non-nil stopServer even if err is not nil.
var workloadStarters = []func(context.Context) (workloads []workload, stopServer func(), err error){
	startHTTPWorkloads, startPostgresWorkloads, startRedisWorkloads, startMySQLWorkloads, startMongoDBWorkloads, startAMQPWorkloads,
}

func startHTTPWorkloads(context.Context) ([]workload, func(), error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, r.Body)
	}))
	return []workload{
		{"HTTP, kept alive", link.HTTP, server.Listener.Addr().String(), newHTTPConnector(true)},
		{"HTTP, a connection each", link.HTTP, server.Listener.Addr().String(), newHTTPConnector(false)},
	}, server.Close, nil
}

func startPostgresWorkloads(ctx context.Context) ([]workload, func(), error) {
	server, err := localdb.StartPostgres(ctx, localdb.Options{})
	if err != nil {
		return nil, func() {}, err
	}
	stopServer := func() { server.Close() }
	database, err := server.CreateDatabase(ctx)
	if err != nil {
		return nil, stopServer, err
	}
	address := net.JoinHostPort(database.Host, strconv.Itoa(database.Port))
	return []workload{{"PostgreSQL", link.Postgres, address, newPostgresConnector(database)}}, stopServer, nil
}

func startRedisWorkloads(ctx context.Context) ([]workload, func(), error) {
	server, err := localdb.StartRedis(ctx)
	if err != nil {
		return nil, func() {}, err
	}
	return []workload{{"Redis", link.Redis, server.Addr(), connectRedis}}, func() { server.Close() }, nil
}

func newHTTPConnector(keepAlive bool) connector {
	const body = `{"amount": 2000, "currency": "EUR", "reference": "order-5f3a9c", "capture": "automatic"}`
	return func(_ context.Context, proxyAddress string) (func() error, func(), error) {
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: !keepAlive}, Timeout: time.Minute}
		return func() error {
			response, err := client.Post("http://"+proxyAddress+"/payments", "application/json", strings.NewReader(body))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusCreated {
				return fmt.Errorf("expected status 201, got %s", response.Status)
			}
			_, err = io.Copy(io.Discard, response.Body)
			return err
		}, client.CloseIdleConnections, nil
	}
}

func newPostgresConnector(database *localdb.Database) connector {
	return func(ctx context.Context, proxyAddress string) (func() error, func(), error) {
		addressPort := netip.MustParseAddrPort(proxyAddress)
		db, err := pgx.Connect(ctx, database.WithAddress(addressPort.Addr().String(), int(addressPort.Port())).GetURL())
		return func() error {
			var typeName string
			return db.QueryRow(ctx, "SELECT typname FROM pg_type WHERE oid = $1", 25).Scan(&typeName)
		}, func() { db.Close(ctx) }, err
	}
}

func connectRedis(ctx context.Context, proxyAddress string) (func() error, func(), error) {
	client := redis.NewClient(&redis.Options{Addr: proxyAddress, PoolSize: 1})
	return func() error {
		return client.SetNX(ctx, "idempotency:"+strconv.Itoa(rand.IntN(10000)), "claimed", time.Minute).Err()
	}, func() { client.Close() }, nil
}
