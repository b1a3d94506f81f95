package paytwice_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// wrapService returns a constructor of the example service, whose requests pass through handleRequest.
func wrapService(handleRequest func(w http.ResponseWriter, r *http.Request, service http.Handler)) func(paytwice.Env) http.Handler {
	return func(env paytwice.Env) http.Handler {
		service := newService(env)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handleRequest(w, r, service) })
	}
}

var singlePaymentPlan = scenarios.Plan{Name: "one payment", Steps: []scenarios.Step{{Request: scenarios.Request{Send: "pay", Order: "A", Key: "k1"}}}}

func TestAPropertyReadsHeadersAndTheSettledState(t *testing.T) {
	t.Parallel()
	// remainingStaleReads is the number of state requests that return an outdated body.
	var remainingStaleReads atomic.Int32
	handler := wrapService(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.Method != http.MethodGet {
			w.Header().Set("Request-Id", "req-1")
			w.Header().Set("Set-Cookie", "session=abc")
			service.ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, r.URL.Query().Get("order"), " is current: ", remainingStaleReads.Add(-1) < 0)
	})
	service := paytwice.StartService(t, targetFile, paytwice.Options{Handler: handler, Faults: []faults.Family{faults.OnClient}, Properties: []properties.Property{{
		Name:         "current-state",
		StateRequest: func(order history.Order) string { return "/state?order=" + order.Ref },
		Check: func(h *history.History) []properties.Finding {
			if slices.ContainsFunc(h.States, func(state history.StateResponse) bool {
				return state.Body != h.Orders[state.Order].Ref+" is current: true"
			}) {
				return []properties.Finding{{Summary: "the state is outdated"}}
			}
			return nil
		},
	}}})
	runPlan := func(staleReadCount int32) paytwice.PlanResult {
		remainingStaleReads.Store(staleReadCount)
		result, err := service.RunPlan(t.Context(), singlePaymentPlan)
		require.NoError(t, err)
		return result
	}

	result := runPlan(3)
	assert.Empty(t, result.Findings)
	assert.Len(t, result.History.States, 1)
	assert.Equal(t, "req-1", result.History.Attempts[0].Header.Get("Request-Id"))
	assert.Equal(t, "[redacted]", result.History.Attempts[0].Header.Get("Set-Cookie"))
	assert.Contains(t, runPlan(1_000_000).String(), "FAIL current-state: the state is outdated")
}

func TestAPanicInTheHandlerIsAnErrorWithItsStackTrace(t *testing.T) {
	t.Parallel()
	var requestCount atomic.Int32
	_, err := paytwice.Run(t.Context(), targetFile, paytwice.Options{Profile: "quick", Handler: wrapService(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if requestCount.Add(1) == 30 {
			panic("nil map")
		}
		service.ServeHTTP(w, r)
	})})
	require.ErrorContains(t, err, "the handler panicked in POST /payments: nil map")
	assert.ErrorContains(t, err, "custom_property_test.go")
}

func TestAPanicInAPropertyNamesThePlan(t *testing.T) {
	t.Parallel()
	service := paytwice.StartService(t, targetFile, paytwice.Options{Handler: newService, Faults: []faults.Family{faults.OnClient}, Properties: []properties.Property{{
		Name: "mine",
		Check: func(h *history.History) []properties.Finding {
			if h.Plan == singlePaymentPlan.Name {
				panic("index out of range")
			}
			return nil
		},
	}}})
	_, err := service.RunPlan(t.Context(), singlePaymentPlan)
	require.ErrorContains(t, err, `a property panicked on the history of "one payment": index out of range`)
	assert.ErrorContains(t, err, "custom_property_test.go")
}
