package mocks

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// behaviorPrefix starts each value of OutcomeHeader that selects a behavior of the customer.
const behaviorPrefix = "customer-"

// actionsByOutcome holds what the customer does for each value of OutcomeHeader. Any other value pays.
var actionsByOutcome = map[string][]CustomerAction{
	"decline":                         {CustomerIsDeclined},
	"pending":                         {CustomerPaysLater},
	"pending-fail":                    {CustomerPaysLaterAndFails},
	behaviorPrefix + "after-decline":  {CustomerIsDeclined, CustomerPays},
	behaviorPrefix + "authentication": {CustomerStartsAuthentication, CustomerPays},
	behaviorPrefix + "never":          {CheckoutExpires},
	behaviorPrefix + "late":           {},
	behaviorPrefix + "two-tabs":       {},
}

// CustomerVisit is the response of ServeCustomer.
type CustomerVisit struct {
	CustomerResult
	// Behavior is the customer's behavior that OutcomeHeader has selected, or "".
	Behavior string
	// HasPaid is also set for a payment whose outcome is deferred.
	HasPaid bool
	// IsApproval means that the customer has only approved a payment, which the service must now request.
	IsApproval bool
}

// ServeCustomer lets the customer visit the checkout whose id is the request's path.
func (s *Set) ServeCustomer(w http.ResponseWriter, r *http.Request) {
	outcome := r.Header.Get(OutcomeHeader)
	actions, isListed := actionsByOutcome[outcome]
	if !isListed {
		actions = []CustomerAction{CustomerPays}
	}
	var visit CustomerVisit
	if behavior, isBehavior := strings.CutPrefix(outcome, behaviorPrefix); isBehavior {
		visit.Behavior = behavior
	}
	for _, action := range actions {
		result, err := s.retryAsCustomer(r.Context(), r.URL.Path[1:], action, visit.EffectID)
		if errors.Is(err, ErrCheckoutClosed) {
			// The service may expire or cancel a checkout at any time.
			break
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		visit.CustomerResult, visit.HasPaid = result, action == CustomerPays || action == CustomerPaysLater || action == CustomerPaysLaterAndFails
		if effect, _ := s.GetEffect(result.EffectID); effect.Kind == history.Approval {
			// The customer learns of a decline only after the service has requested the payment.
			visit.HasPaid, visit.IsApproval = true, true
			break
		}
	}
	w.Header().Set(EffectHeader, visit.EffectID)
	_ = json.NewEncoder(w).Encode(visit)
}
