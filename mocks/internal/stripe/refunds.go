package stripe

import (
	"cmp"
	"net/http"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const refundFailureReason = "expired_or_canceled_card"

type refund struct {
	moneyObject
	BalanceTransaction        nullString `json:"balance_transaction"`
	Charge                    string     `json:"charge"`
	Customer                  nullString `json:"customer"`
	FailureBalanceTransaction nullString `json:"failure_balance_transaction,omitzero"`
	FailureReason             string     `json:"failure_reason,omitzero"`
	PaymentIntent             string     `json:"payment_intent"`
	PaymentMethod             nullString `json:"payment_method"`
	Reason                    nullString `json:"reason"`
	Status                    string     `json:"status"`
	TransferReversal          nullString `json:"transfer_reversal"`

	charge *charge
}

func (r *refund) getIntent() *intent { return r.charge.intent }

// findChargeByParams resolves the parameter charge or payment_intent. It returns nil for an intent without a charge.
func (m *mock) findChargeByParams(call *apiCall) (*charge, *apiError) {
	if id := call.params.Get("charge"); id != "" {
		if stripeCharge := findObject[*charge](m, id); stripeCharge != nil {
			return stripeCharge, nil
		}
		return nil, newNotFoundError("charge", id)
	}
	id := call.params.Get("payment_intent")
	if id == "" {
		return nil, newParamError("payment_intent", "parameter_missing", "One of payment_intent and charge is required.")
	}
	if paymentIntent := findObject[*intent](m, id); paymentIntent != nil {
		return findObject[*charge](m, string(paymentIntent.LatestCharge)), nil
	}
	return nil, newNotFoundError("payment_intent", id)
}

func (m *mock) createRefund(call *apiCall) (any, *apiError) {
	stripeCharge, apiErr := m.findChargeByParams(call)
	if apiErr != nil {
		return nil, apiErr
	}
	if stripeCharge == nil || !stripeCharge.Captured {
		return nil, newAPIError(http.StatusBadRequest, "", "There is no captured charge to refund. An uncaptured PaymentIntent is canceled instead.")
	}
	if stripeCharge.Disputed {
		return nil, newAPIError(http.StatusBadRequest, "charge_disputed", "Charge %s has been charged back, and can't be refunded.", stripeCharge.ID)
	}
	remainingAmount := stripeCharge.entry.GetRemainingAmount(history.Refund)
	if call.Amount, apiErr = call.params.parseAmount("amount", remainingAmount); apiErr != nil {
		return nil, apiErr
	}
	if remainingAmount == 0 {
		return nil, newAPIError(http.StatusBadRequest, "charge_already_refunded", "Charge %s has already been refunded.", stripeCharge.ID)
	}
	if call.Amount > remainingAmount {
		return nil, newAPIError(http.StatusBadRequest, "amount_too_large", "The refund of %d is greater than the %d that remain.", call.Amount, remainingAmount)
	}
	reversesTransfer := call.params.parseBool("reverse_transfer")
	if reversesTransfer && stripeCharge.Transfer == "" {
		return nil, newAPIError(http.StatusBadRequest, "", "reverse_transfer needs a destination charge, and %s has no transfer.", stripeCharge.ID)
	}

	outcome := stripeCharge.intent.method.behavior.refundOutcome
	if forcedOutcome := call.GetForcedOutcome(); forcedOutcome.IsPending() {
		outcome = max(outcome, forcedOutcome)
	} else if call.ForcesUnknownStatus() {
		outcome = ledger.PendingThenFailed
	}
	outcome = cmp.Or(outcome, call.GetForcedOptionalOutcome(call.getOptionalOutcomes()))
	entry := m.recordCall(call, stripeCharge.entry, outcome)
	stripeRefund := &refund{
		moneyObject: m.buildEntryObject("refund", call, stripeCharge.Currency, stripeCharge.origin),
		Charge:      stripeCharge.ID, Customer: stripeCharge.Customer, PaymentIntent: stripeCharge.PaymentIntent, PaymentMethod: stripeCharge.PaymentMethod,
		Reason: call.params.getString("reason", ""), Status: string(entry.State.Value()), charge: stripeCharge,
	}
	stripeRefund.BalanceTransaction, m.objectsByEntry[entry] = m.addBalanceTransaction("refund", &stripeRefund.moneyObject, -entry.Amount), stripeRefund
	if call.ForcesUnknownStatus() {
		stripeRefund.Status = provider.UnknownStatus
	}
	addObject(m, &m.refunds, stripeRefund)
	stripeCharge.refunds = append(stripeCharge.refunds, stripeRefund)
	if stripeCharge.updateRefundedAmount(); reversesTransfer {
		m.reverseDestinationTransfer(stripeRefund)
	}
	m.emitEvent(entry, "refund.created", stripeRefund, call)
	m.emitEvent(entry, "charge.refunded", stripeCharge, call)
	if outcome.IsPending() {
		m.Ledger.RunAfter(pendingDuration, func() { m.settleRefund(stripeRefund, entry, outcome.GetFinalState()) })
	}
	m.Ledger.ScheduleLateOutcome(entry, m.GetReportChannel(), func() {
		m.settleRefund(stripeRefund, entry, history.EffectFailed)
		// Integrations that predate refund.failed listen to this event only.
		m.emitEvent(entry, "charge.refund.updated", stripeRefund, nil)
	})
	return stripeRefund, nil
}

func (m *mock) settleRefund(stripeRefund *refund, entry *ledger.Entry, state history.EffectState) {
	m.Ledger.SettleEntry(entry, state)
	stripeRefund.Status = string(state)
	stripeRefund.charge.updateRefundedAmount()
	if state == history.EffectFailed {
		stripeRefund.FailureReason = refundFailureReason
		stripeRefund.FailureBalanceTransaction = m.addBalanceTransaction("refund_failure", &stripeRefund.moneyObject, stripeRefund.Amount)
	}
	m.emitEvent(entry, "refund.updated", stripeRefund, nil)
	if state == history.EffectFailed {
		m.emitEvent(entry, "refund.failed", stripeRefund, nil)
	}
}

func (m *mock) listRefunds(call *apiCall) (any, *apiError) {
	refunds := m.refunds
	if cmp.Or(call.params.Get("charge"), call.params.Get("payment_intent")) != "" {
		stripeCharge, apiErr := m.findChargeByParams(call)
		if apiErr != nil {
			return nil, apiErr
		}
		if refunds = nil; stripeCharge != nil {
			refunds = stripeCharge.refunds
		}
	}
	return buildPage(m, call, refunds, func(*refund) bool { return true })
}
