package market

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

//go:embed schema.sql
var schemaSQL string

const (
	callTimeout  = 300 * time.Millisecond
	storeTimeout = 400 * time.Millisecond
)

// service keeps all its state in PostgreSQL, so any number of instances can run.
type service struct {
	variant overridable
	pool    *pgxpool.Pool
	client  *http.Client

	port, stripeURL, mailerURL, webhookSecret string
}

func newService(ctx context.Context, getenv func(string) string) (*service, error) {
	config, err := pgxpool.ParseConfig(getenv("DATABASE_URL"))
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	config.MaxConns, config.ConnConfig.ConnectTimeout = 4, 5*time.Second
	pool, err := pgxpool.NewWithConfig(ctx, config)
	return &service{
		pool: pool, client: &http.Client{Timeout: callTimeout},
		port: getenv("PORT"), stripeURL: getenv("STRIPE_URL"), mailerURL: getenv("MAILER_URL"), webhookSecret: getenv("WEBHOOK_SECRET"),
	}, err
}

// runCommand runs the command migrate or serve. There is no graceful shutdown, since a stop at any instant must be safe.
func (s *service) runCommand(ctx context.Context, command string) error {
	defer s.pool.Close()
	switch command {
	case "migrate":
		_, err := s.pool.Exec(ctx, schemaSQL)
		return err
	case "serve":
		server := &http.Server{Addr: "127.0.0.1:" + s.port, Handler: s.newRouter(), ReadTimeout: time.Minute}
		context.AfterFunc(ctx, func() { server.Close() })
		go s.resendPayouts(ctx)
		return server.ListenAndServe()
	}
	return fmt.Errorf("unknown command %q; expected migrate or serve", command)
}

type txKey struct{}

// queryRows runs one statement, within the transaction of ctx if it has one.
func queryRows[T any](ctx context.Context, s *service, sql string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	query := s.pool.Query
	if tx, ok := ctx.Value(txKey{}).(pgx.Tx); ok {
		query = tx.Query
	}
	rows, err := query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByNameLax[T])
}

func (s *service) execSQL(ctx context.Context, sql string, args ...any) error {
	_, err := queryRows[struct{}](ctx, s, sql, args...)
	return err
}

// runInTransaction runs the statements that body executes with its context in one transaction.
func (s *service) runInTransaction(ctx context.Context, body func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return body(context.WithValue(ctx, txKey{}, tx)) })
}

func logFailure(task string, err error) {
	if err != nil {
		slog.Warn(task+" failed", "error", err)
	}
}
