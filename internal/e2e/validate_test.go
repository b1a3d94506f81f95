package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
)

func validateHandler(t *testing.T, targetYAML string, newHandler func(env map[string]string) http.Handler) (output string, err error) {
	loadedTarget, err := target.LoadFileForHandler(writeTargetFile(t, targetYAML))
	require.NoError(t, err)
	var options runner.Options
	var text strings.Builder
	options.Handler = newHandler
	_, err = runner.ValidateTarget(t.Context(), loadedTarget, options, &text)
	return text.String(), err
}

func TestValidateHasTheExitStatusesOfACheck(t *testing.T) {
	t.Parallel()
	const token = "Zq81-valid-t0ken-9f3a7"
	serviceYAML := formatURLService(startServer(t, serviceConfig{LeaksSecrets: true}.startService(t))) + "\nheaders: {X-Api-Key: " + token + "}"
	output := newTestShell(t, serviceYAML+payYAML+lookupYAML).runPaytwice(0, "validate")
	assert.Regexp(t, `(?s)POST /payments \{"amount":\d+.*id +pay_\w+, at \$\.id.*status "succeeded" \(done\).*amount: \$\.amount.*VALID`, output)
	assert.Contains(t, output, "[redacted]")
	assert.NotContains(t, output, token)

	assert.Contains(t, newTestShell(t, serviceYAML+strings.Replace(payYAML, "pay:", "withdraw:", 1)).runPaytwice(3, "validate"), "Set `as: pay`")

	shell := newTestShell(t, serviceYAML+payYAML+"\n    id: $.payment")
	assert.Regexp(t, `(?s)response +201 .*\n    id: \$\.id\n.*the response has no \$\.payment`, shell.runPaytwice(2, "validate"))
	assert.Contains(t, shell.runPaytwice(2, "check"), "run: paytwice validate paytwice.yaml")

	flawedYAML := formatURLService(startServer(t, serviceConfig{Flaw: retryApplied}.startService(t))) + payYAML
	assert.Contains(t, newTestShell(t, flawedYAML).runPaytwice(1, "validate"), "FAIL no-double-capture")
}

func TestValidateShowsTheCallsBeforeAFailureAndTheLineThatFixesIt(t *testing.T) {
	t.Parallel()
	const targetYAML = ledgerYAML + `
key: none
order:
  - {request: POST /login, save: {session: {cookie: sid}, page: {header: Location}}}
  - POST /cart
  - {request: POST /orders, save: {ref: %s}}
operations: {pay: "POST /orders/${ref}/pay"}
lookup: {request: "GET /payments?reference=${ref}"%s}`
	newHandler := func(env map[string]string) http.Handler { return serviceConfig{}.newService(env) }
	output, err := validateHandler(t, fmt.Sprintf(targetYAML, "$.id", ""), newHandler)
	require.ErrorContains(t, err, "has no $.id")
	assert.Regexp(t, `(?s)\$\{session\} = \[redacted.*\$\{page\} = /\n.*POST /cart.*"total":1250.*\n    save: \{ref: \$\.number\}\n`, output)

	output, _ = validateHandler(t, fmt.Sprintf(targetYAML, "$.number", ""), newHandler)
	assert.Regexp(t, `(?s)charge of 12.50.*\n    save: \{amount: \$\.total\}\n.*\n    items: \$\.data\[\*\]\n`, output)

	output, err = validateHandler(t, fmt.Sprintf(targetYAML, "$.number, amount: $.total", `, items: "$.data[*]"`), newHandler)
	require.NoError(t, err)
	assert.Contains(t, output, "\n    status: {done: [succeeded]}\n")
	assert.NotContains(t, output, "save: {")
}

// ormService has the quoted names of an ORM. It writes a payment, a shipment and a log entry in one statement.
type ormService struct{ pool *pgxpool.Pool }

func (s ormService) Close() error {
	s.pool.Close()
	return nil
}

func (s ormService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Amount    int64
		Reference string
	}
	_ = json.NewDecoder(r.Body).Decode(&body)
	_, err := s.pool.Exec(r.Context(), `WITH paid AS (INSERT INTO "Payment" ("orderRef", total) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING "orderRef"),
		shipped AS (INSERT INTO shipments SELECT * FROM paid) INSERT INTO audit_log SELECT * FROM paid`, body.Reference, body.Amount)
	if err != nil {
		writeError(w, http.StatusInternalServerError, err.Error())
		return
	}
	writeJSON(w, http.StatusOK, jsonObject{})
}

func TestValidateSuggestsAWorkingLookupForTheTableThatHasTheReference(t *testing.T) {
	t.Parallel()
	newHandler := func(env map[string]string) http.Handler {
		pool, _ := pgxpool.New(context.Background(), env["DATABASE_URL"]) // New only parses its URL.
		_, err := pool.Exec(context.Background(), `CREATE TABLE "Payment" (id serial, "orderRef" text UNIQUE, total bigint, state text DEFAULT 'SETTLED');
			CREATE TABLE shipments ("order" text); CREATE TABLE audit_log (reference text)`)
		assert.NoError(t, err)
		return ormService{pool}
	}
	const targetYAML = `service: {env: {DATABASE_URL: "${postgres.url}"}}` + payYAML + "\n"
	const lookupLines = "lookup:\n      sql: SELECT id, state AS status, total AS amount FROM \"Payment\" WHERE \"orderRef\" = ${ref}\n      status: {done: [SETTLED]}\n"
	const sideEffectLine = `    shipments: {sql: 'SELECT * FROM shipments WHERE "order" = ${ref}'}` + "\n"
	output, err := validateHandler(t, targetYAML, newHandler)
	require.NoError(t, err)
	require.Contains(t, output, lookupLines)
	require.Contains(t, output, "`side-effects`:\n"+sideEffectLine+"\n")

	output, err = validateHandler(t, targetYAML+lookupLines+"side-effects:\n"+sideEffectLine, newHandler)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)status "SETTLED" \(done\), amount \d.*shipments: 1 .*VALID`, output)
	assert.NotContains(t, output, "SELECT")
}
