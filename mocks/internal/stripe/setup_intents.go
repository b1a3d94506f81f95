package stripe

import (
	"cmp"
	"net/http"
	"slices"
)

// setupIntent saves a payment method. It moves no money, so it has no ledger entry.
type setupIntent struct {
	apiObject
	intentFields
	LastSetupError *apiError `json:"last_setup_error"`
	Usage          string    `json:"usage"`
}

func (si *setupIntent) matchesFilters(params formParams) bool {
	return params.matchesFilter("customer", si.Customer) && params.matchesFilter("payment_method", si.PaymentMethod)
}

func (m *mock) newSetupIntent(source *origin, params formParams, types methodTypes) *setupIntent {
	id := generateID("seti_")
	return &setupIntent{
		apiObject: m.newAPIObject("setup_intent", id, params.mergeMetadata(nil), source), intentFields: newIntentFields(id, types),
		Usage: cmp.Or(params.Get("usage"), "off_session"),
	}
}

func (m *mock) createSetupIntent(call *apiCall) (any, *apiError) {
	source := newOrigin(call)
	types, apiErr := parseMethodTypes(call.params, "", source.apiVersion >= automaticMethodsVersion)
	if apiErr != nil {
		return nil, apiErr
	}
	setup, isConfirmation := m.newSetupIntent(source, call.params, types), call.params.parseBool("confirm")
	if isConfirmation {
		apiErr = setup.validateSetup(call)
	}
	if apiErr = cmp.Or(apiErr, m.applyCustomerParams(&setup.intentFields, call.params)); apiErr != nil {
		return nil, apiErr
	}
	if addObject(m, &m.setupIntents, setup); isConfirmation {
		return setup, m.attemptSetup(call, setup)
	}
	m.openCheckout(setup)
	return setup, nil
}

func (si *setupIntent) requireUnconfirmed() *apiError {
	if !slices.Contains(unconfirmedStatuses, si.Status) {
		return newAPIError(http.StatusBadRequest, "setup_intent_unexpected_state", "This SetupIntent can't be changed, because its status is %s.", si.Status)
	}
	return si.rejectSessionIntent()
}

func (si *setupIntent) validateSetup(call *apiCall) *apiError {
	if si.method == nil && !hasPaymentMethod(call.params) {
		return newParamError("payment_method", "setup_intent_unexpected_state", "A SetupIntent can't be confirmed without a payment method.")
	}
	return si.validateConfirmation(call)
}

func (m *mock) confirmSetupIntent(call *apiCall, setup *setupIntent) (any, *apiError) {
	if apiErr := cmp.Or(setup.requireUnconfirmed(), setup.validateSetup(call)); apiErr != nil {
		return nil, apiErr
	}
	if apiErr := m.applyCustomerParams(&setup.intentFields, call.params); apiErr != nil {
		return nil, apiErr
	}
	return setup, m.attemptSetup(call, setup)
}

// attemptSetup confirms the SetupIntent on behalf of the service, and returns the error of a decline.
func (m *mock) attemptSetup(call *apiCall, setup *setupIntent) *apiError {
	m.closeCheckout(setup)
	switch card := setup.method.behavior; {
	case card.failsVerification():
		m.failSetup(setup, card, call)
		declineError := *setup.LastSetupError
		declineError.SetupIntent = setup
		return &declineError
	case card.requiresChallenge:
		m.startSetupChallenge(setup, call)
		m.openCheckout(setup)
		// As with a payment, the mock plays a customer who passes the challenge.
		m.Ledger.RunAfter(pendingDuration, func() {
			if setup.Status == requiresAction {
				m.completeSetup(setup, nil)
			}
		})
	default:
		m.completeSetup(setup, call)
	}
	return nil
}

func (m *mock) startSetupChallenge(setup *setupIntent, cause *apiCall) {
	setup.requireAuthentication()
	m.emitEvent(nil, "setup_intent.requires_action", setup, cause)
}

func (m *mock) failSetup(setup *setupIntent, card testCard, cause *apiCall) {
	setup.setPaymentMethod(nil)
	setup.LastSetupError, setup.NextAction = card.buildError(), nil
	m.emitEvent(nil, "setup_intent.setup_failed", setup, cause)
}

func (m *mock) completeSetup(setup *setupIntent, cause *apiCall) {
	setup.Status, setup.LastSetupError, setup.NextAction = intentSucceeded, nil, nil
	m.savePaymentMethod(&setup.intentFields)
	m.closeCheckout(setup)
	m.emitEvent(nil, "setup_intent.succeeded", setup, cause)
}

func (m *mock) cancelSetupIntent(call *apiCall, setup *setupIntent) (any, *apiError) {
	if apiErr := setup.requireUnconfirmed(); apiErr != nil {
		return nil, apiErr
	}
	m.markSetupCanceled(setup, call.params.Get("cancellation_reason"), call)
	return setup, nil
}

func (m *mock) markSetupCanceled(setup *setupIntent, reason string, cause *apiCall) {
	setup.Status, setup.CancellationReason, setup.NextAction = intentCanceled, nullString(reason), nil
	m.closeCheckout(setup)
	m.emitEvent(nil, "setup_intent.canceled", setup, cause)
}
