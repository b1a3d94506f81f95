package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
)

// getAuditOptions returns options for a fakeService whose GET /audit returns the number of payments that no key refers to.
func (config serviceConfig) getAuditOptions() paytwice.Options {
	return paytwice.Options{Stacks: 4, Plans: new(0), Faults: []faults.Family{faults.OnClient}, Handler: func(env paytwice.Env) http.Handler {
		s := config.newService(env)
		s.HandleFunc("GET /audit", func(w http.ResponseWriter, _ *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			fmt.Fprintf(w, `{"difference": "%d.00"}`, len(s.payments)-len(s.paymentsByKey))
		})
		return s
	}}
}

const auditYAML = "service: {settle: 100ms}" + payYAML + "\ninvariants: {one-per-key: {request: GET /audit, value: $.difference, equals: 0}}"

func TestAnInvariantFindsAFlawThatNoResponseShows(t *testing.T) {
	t.Parallel()
	report := runCheck(t, auditYAML, serviceConfig{}.getAuditOptions())
	requirePass(t, report)
	assert.EqualValues(t, "held", report.Properties["one-per-key"])

	report = runCheck(t, auditYAML, serviceConfig{Flaw: hiddenDuplicate}.getAuditOptions())
	requireViolated(t, report, "one-per-key")
	require.Len(t, report.Violations, 1)
	assert.Regexp(t, `\$.difference is \d+.00 instead of 0`, report.Violations[0].Why)
	// A single request isn't blamed for the difference that earlier plans have left on its stack.
	assert.Greater(t, len(report.Violations[0].History.Attempts), len(report.Violations[0].History.Operations))
}

func TestAnInvalidInvariantIsASetupError(t *testing.T) {
	t.Parallel()
	for invariantYAML, expectedError := range map[string]string{
		"{request: GET /audit, value: $.difference, equals: 1}": "invariants.audit: it is violated before the first order",
		"{request: GET /audit, value: $.total, equals: 0}":      "invariants.audit: the response has no $.total",
		"{request: GET /audit}":                                 "expected either `sql`, or `request` with `value` and `equals`",
		"{sql: SELECT 1}":                                       "requires a database that paytwice starts",
	} {
		assert.Contains(t, getSetupError(t, payYAML+"\ninvariants: {audit: "+invariantYAML+"}", serviceConfig{}.getAuditOptions()), expectedError)
	}
}
