package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/process"
)

// slowServiceVariable makes the test binary run runSlowService instead of the tests. Its value is "migrate", "correct" or "key-per-process".
const slowServiceVariable = "E2E_SLOW_SERVICE"

// slowServiceDelay makes both the migration and the start count as slow.
const slowServiceDelay = 1100 * time.Millisecond

// runSlowService runs a synchronous payment service or its migration. The target's commands log each run.
func runSlowService(ctx context.Context) (exitStatus int) {
	time.Sleep(slowServiceDelay)
	mode := os.Getenv(slowServiceVariable)
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL")+"&pool_max_conns=10")
	if err == nil && mode == "migrate" {
		_, err = pool.Exec(ctx, createJobsSQL)
	} else if err == nil {
		err = http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			status, body, err := handleSlowRequest(pool, r, mode)
			if err != nil {
				status = http.StatusInternalServerError
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
	}
	if err != nil {
		log.Print(err)
		return 1
	}
	return 0
}

func handleSlowRequest(pool *pgxpool.Pool, r *http.Request, mode string) (status int, body string, err error) {
	if status, body, err = handleJobRequest(pool, r); err != nil || status != http.StatusAccepted {
		return status, body, err
	}
	var id, payload string
	if err := pool.QueryRow(r.Context(), "SELECT id, payload::text FROM jobs WHERE key = $1", r.Header.Get("Idempotency-Key")).Scan(&id, &payload); err != nil {
		return 0, "", err
	}
	providerKey := id
	if mode == "key-per-process" {
		providerKey = fmt.Sprint(id, os.Getpid())
	}
	if !strings.Contains(body, "succeeded") {
		if err := chargeJob(r.Context(), providerKey, payload); err != nil {
			return 0, "", err
		}
		_, err = pool.Exec(r.Context(), "UPDATE jobs SET status = 'succeeded' WHERE id = $1", id)
	}
	return http.StatusCreated, fmt.Sprintf(`{"id": %q, "status": "succeeded"}`, id), err
}

func newSlowServiceShell(t *testing.T, mode string) *testShell {
	executable, err := os.Executable()
	require.NoError(t, err)
	formatCommand := func(mode string) string {
		return "echo " + mode + " >>runs.log; exec " + process.QuoteWords("env", slowServiceVariable+"="+mode, executable)
	}
	return newTestShell(t, fmt.Sprintf(`
service:
  migrate: %q
  run: %q
  settle: 1s
  env: {PORT: "${port}", PROVIDER_URL: "${provider.url}", DATABASE_URL: "${postgres.url}"}`, formatCommand("migrate"), formatCommand(mode))+payYAML+`
lookup:
  request: GET /payments?reference=${ref}
  items: $.data[*]
  status: {done: succeeded, parked: queued}`+providerYAML)
}

func TestSlowServiceIsMigratedOnceAndItsKillsAreShared(t *testing.T) {
	t.Parallel()
	shell := newSlowServiceShell(t, "correct")
	output := shell.runPaytwice(0, "check", "--faults", "process", "--plans", "0", "--stacks", "2", "--profile", "full")
	var killPlanCount int
	_, err := fmt.Sscan(regexp.MustCompile(`(\d+) sweep`).FindStringSubmatch(output)[1], &killPlanCount)
	require.NoError(t, err)
	runs := readFile(t, filepath.Join(shell.dir, "runs.log"))
	assert.Equal(t, 1, strings.Count(runs, "migrate"))
	require.GreaterOrEqual(t, killPlanCount, 12)
	assert.Less(t, strings.Count(runs, "correct"), killPlanCount, output)
}

func TestSharedKillFindsADefectThatOnlyARestartShows(t *testing.T) {
	t.Parallel()
	output := newSlowServiceShell(t, "key-per-process").runPaytwice(1, "check", "--faults", "process", "--plans", "0", "--stacks", "4", "--fail-fast")
	assert.Contains(t, output, "FAIL no-double-capture")
}
