package e2e

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/properties"
)

// recordService stores one row for each payment, and lists the rows from its replica if it has one.
type recordService struct {
	primary, replica *pgxpool.Pool
	// checksKeyOnReplica is the flaw. mu excludes concurrent duplicates, so only a lag exposes it.
	checksKeyOnReplica bool
	mu                 sync.Mutex
}

func newRecordService(env paytwice.Env, checksKeyOnReplica bool, startupSQL string) http.Handler {
	ctx, s := context.Background(), &recordService{checksKeyOnReplica: checksKeyOnReplica}
	// New only parses its URL.
	s.primary, _ = pgxpool.New(ctx, env["DATABASE_URL"])
	s.replica, _ = pgxpool.New(ctx, cmp.Or(env["REPLICA_URL"], env["DATABASE_URL"]))
	for _, sql := range []string{startupSQL, "CREATE TABLE payments (id uuid DEFAULT gen_random_uuid(), key text, payload jsonb)"} {
		if _, err := s.primary.Exec(ctx, sql); err != nil {
			s.Close()
			panic(err)
		}
	}
	return s
}

func (s *recordService) Close() error {
	s.primary.Close()
	s.replica.Close()
	return nil
}

func (s *recordService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, body, err := s.handleRequest(context.WithoutCancel(r.Context()), r)
	if err != nil {
		status = http.StatusInternalServerError
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func (s *recordService) handleRequest(ctx context.Context, r *http.Request) (status int, body string, err error) {
	const recordSQL = "json_build_object('id', id, 'status', 'succeeded')"
	if r.Method == http.MethodGet {
		err = s.replica.QueryRow(ctx, "SELECT json_build_object('data', json_agg("+recordSQL+"))::text FROM payments WHERE payload->>'reference' = $1", r.FormValue("reference")).Scan(&body)
		return http.StatusOK, body, err
	}
	payload, err := io.ReadAll(r.Body)
	if err != nil {
		return 0, "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key, keyStore, isSamePayload := r.Header.Get("Idempotency-Key"), s.primary, true
	if s.checksKeyOnReplica {
		keyStore = s.replica
	}
	err = keyStore.QueryRow(ctx, "SELECT "+recordSQL+"::text, payload = $2 FROM payments WHERE key = $1", key, payload).Scan(&body, &isSamePayload)
	if errors.Is(err, pgx.ErrNoRows) {
		err = s.primary.QueryRow(ctx, "INSERT INTO payments (key, payload) VALUES ($1, $2) RETURNING "+recordSQL+"::text", key, payload).Scan(&body)
	}
	if !isSamePayload {
		return http.StatusUnprocessableEntity, "{}", err
	}
	return http.StatusCreated, body, err
}

const (
	databaseEnvYAML = `
service:
  settle: 1s
  max-timeout: 100ms
  env:
    DATABASE_URL: ${postgres.url}`
	replicaTargetYAML = databaseEnvYAML + `
    REPLICA_URL: ${postgres.replica.url}` + payYAML + lookupYAML
)

func TestReplicaLagExposesOnlyADecisionThatReadsTheReplica(t *testing.T) {
	t.Setenv(localdb.URLVariable, "")
	options := paytwice.Options{Stacks: 1, Plans: new(0), Faults: []faults.Family{faults.OnClient, faults.OnStore}, Handler: func(env paytwice.Env) http.Handler {
		return newRecordService(env, false, "")
	}}
	requirePass(t, runCheck(t, replicaTargetYAML, options))

	options.Handler = func(env paytwice.Env) http.Handler { return newRecordService(env, true, "") }
	report := runCheck(t, replicaTargetYAML, options)
	requireViolated(t, report, properties.NoDoubleCapture)
	assert.True(t, slices.ContainsFunc(report.Violations[0].History.Faults, func(f history.InjectedFault) bool { return faults.HasTrait(f, faults.DelaysReplica) }))
	assert.Contains(t, formatReport(report), "A decision depends on a read of the replica")

	options.PostgresURL = "postgres://127.0.0.1:1/unused"
	assert.Contains(t, getSetupError(t, replicaTargetYAML, options), "${postgres.replica.url} requires a temporary PostgreSQL server")
}

func TestStacksDoNotShareAServerIfTheServiceUsesAServerWideName(t *testing.T) {
	t.Setenv(localdb.URLVariable, "")
	for _, startupSQL := range []string{"SELECT pg_create_logical_replication_slot('outbox', 'pgoutput')", "BEGIN; PREPARE TRANSACTION 'first'"} {
		var progress strings.Builder
		report := runCheck(t, databaseEnvYAML+payYAML+lookupYAML, paytwice.Options{
			Stacks: 2, Plans: new(0), Faults: []faults.Family{faults.OnClient}, Progress: &progress,
			Handler: func(env paytwice.Env) http.Handler { return newRecordService(env, false, startupSQL) },
		})
		requirePass(t, report)
		assert.Contains(t, progress.String(), "Starting again, with no server shared by two stacks")
		assert.NotContains(t, formatReport(report), "already")
	}
}
