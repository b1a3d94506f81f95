package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/scenarios"
)

const partialAmountsYAML = providerEnvYAML + `
key: none
contract: {once-per: order}
operations:
  authorize: {request: POST /authorize, json: &body {amount: "${amount}", reference: "${ref}"}}
  capture: {request: POST /capture, json: *body}
  refund: {request: POST /refund, json: *body}
lookup: {request: "GET /orders?reference=${ref}", captured: $.captured, refunded: $.refunded}
provider:
  effects:
    hold: POST /holds
    capture: POST /holds/${parent}/capture
    refund: {request: "POST /captures/${parent}/refunds", pending: {}}
  webhook: {request: POST /events, json: {id: "${event}", reference: "${reference}", status: "${status}", refunded: "${refunded}"}}`

const (
	capturesFullAmount  flaw = "captures the full amount"
	addsUpRunningTotals flaw = "adds up running totals"
	storesOlderTotal    flaw = "stores an older total"
)

// keylessService authorizes, captures and refunds with no key, and treats an equal amount as a retry. It handles no fault.
type keylessService struct {
	flaw        flaw
	providerURL string

	mu     sync.Mutex
	orders map[string]*keylessOrder
}

type keylessOrder struct {
	Captured int64 `json:"captured"`
	Refunded int64 `json:"refunded"`

	hold, capture   keylessMessage
	refundAmounts   []int64
	reservedAmount  int64
	appliedEventIDs []string
}

// keylessMessage has the fields of a client's request, a provider's response and an event.
type keylessMessage struct {
	ID, Reference, Status string
	Amount, Refunded      int64
}

func (s *keylessService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var message keylessMessage
	if json.NewDecoder(r.Body).Decode(&message) != nil {
		orders := []*keylessOrder{}
		if order := s.orders[r.FormValue("reference")]; order != nil {
			orders = append(orders, order)
		}
		writeJSON(w, http.StatusOK, orders)
		return
	}
	if s.orders[message.Reference] == nil {
		s.orders[message.Reference] = &keylessOrder{}
	}
	writeJSON(w, s.handleMessage(r.URL.Path, s.orders[message.Reference], message), jsonObject{})
}

func (s *keylessService) handleMessage(path string, order *keylessOrder, message keylessMessage) (statusCode int) {
	switch {
	case path == "/authorize" && order.hold.ID == "":
		order.hold = s.callProvider("/holds", message)
	case path == "/capture" && order.Captured == 0 && message.Amount <= order.hold.Amount:
		if order.Captured = message.Amount; s.flaw == capturesFullAmount {
			message.Amount = order.hold.Amount
		}
		order.capture = s.callProvider("/holds/"+order.hold.ID+"/capture", message)
	case path == "/refund" && !slices.Contains(order.refundAmounts, message.Amount) && order.reservedAmount+message.Amount <= order.Captured:
		order.refundAmounts, order.reservedAmount = append(order.refundAmounts, message.Amount), order.reservedAmount+message.Amount
		if s.callProvider("/captures/"+order.capture.ID+"/refunds", message).Status == "pending" {
			return http.StatusAccepted
		}
		order.Refunded += message.Amount
	case path == "/events":
		s.applyEvent(order, message)
	default:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func (s *keylessService) applyEvent(order *keylessOrder, event keylessMessage) {
	switch {
	case event.Status != "succeeded":
	case s.flaw == storesOlderTotal:
		order.Refunded = event.Refunded
	case s.flaw != addsUpRunningTotals:
		order.Refunded = max(order.Refunded, event.Refunded)
	case !slices.Contains(order.appliedEventIDs, event.ID):
		order.Refunded, order.appliedEventIDs = order.Refunded+event.Refunded, append(order.appliedEventIDs, event.ID)
	}
}

func (s *keylessService) callProvider(path string, message keylessMessage) (result keylessMessage) {
	body, _ := json.Marshal(jsonObject{"amount": message.Amount, "currency": "EUR", "reference": message.Reference})
	request, _ := http.NewRequest(http.MethodPost, s.providerURL+path, bytes.NewReader(body))
	request.Header, request.Close = http.Header{"Content-Type": {"application/json"}}, true
	if response, err := http.DefaultClient.Do(request); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&result) // An empty result fails the test.
	}
	result.Amount = message.Amount
	return result
}

func TestNamedPlansFindDefectsOfPartialAmountsWithNoKey(t *testing.T) {
	t.Parallel()
	for injectedFlaw, planName := range map[flaw]string{
		capturesFullAmount:  "capture: retry of 60%",
		addsUpRunningTotals: "refund, refund pending: webhooks of two partial amounts",
		storesOlderTotal:    "refund, refund pending: webhooks of two partial amounts",
	} {
		t.Run(string(injectedFlaw), func(t *testing.T) {
			t.Parallel()
			assert.False(t, hasKeylessFinding(t, "", planName))
			assert.True(t, hasKeylessFinding(t, injectedFlaw, planName))
		})
	}
}

// hasKeylessFinding runs one named plan against a keylessService.
func hasKeylessFinding(t *testing.T, injectedFlaw flaw, planName string) bool {
	parsedTarget, err := target.LoadFileForHandler(writeTargetFile(t, partialAmountsYAML))
	require.NoError(t, err)
	planRunner, err := runner.StartRunner(t.Context(), parsedTarget, runner.Settings{StackLimit: 2, Options: stack.Options{
		Handler: func(env map[string]string) http.Handler {
			return &keylessService{flaw: injectedFlaw, providerURL: env["PROVIDER_URL"], orders: map[string]*keylessOrder{}}
		},
	}})
	require.NoError(t, err)
	defer planRunner.Close()
	require.NoError(t, planRunner.DiscoverOperations(t.Context()))
	require.NoError(t, planRunner.DiscoverFlows(t.Context(), scenarios.Full))
	plans := planRunner.GetServiceProfile().BuildNamedPlans()
	i := slices.IndexFunc(plans, func(plan scenarios.Plan) bool { return plan.Name == planName })
	require.GreaterOrEqual(t, i, 0, planName)
	result, err := planRunner.RunPlan(t.Context(), plans[i], executor.RunOptions{IsExclusive: true, ExpectsFaults: true})
	require.NoError(t, err)
	t.Logf("flaw %q: %+v", injectedFlaw, result.Evaluation.Findings)
	return result.HasSignificantFinding()
}
