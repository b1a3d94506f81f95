package paypal

import (
	"cmp"
	"net/http"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

// This file has the calls of the Payments API, which act on an existing payment.

const (
	// maxCapturePercent is the default limit of the sum of an authorization's captures.
	maxCapturePercent = 115
	refundPeriod      = 180 * 24 * time.Hour
)

// newPaymentResolver returns the resolver of a call on a payment of subjectType. kind is empty if the call only reads the payment.
func (m *mock) newPaymentResolver(subjectType *paymentType, kind history.EffectKind) func(*apiCall) *apiError {
	return func(call *apiCall) *apiError {
		id := call.GetRouteVar("id")
		p := m.payments[id]
		if call.Kind = kind; p == nil || p.paymentType != subjectType || p.order.isForeign && call.Method != http.MethodGet {
			return newNotFoundError(id)
		}
		call.setOrder(p.order)
		if call.payment, call.Parent = p, m.formatEntryID(p); kind == "" {
			return nil
		}
		// A capture without an amount is for the whole authorization, even after a partial capture.
		if call.Amount, call.Currency = p.amount, p.order.getCurrency(); kind != history.Capture {
			call.Amount = max(0, p.entry.GetRemainingAmount(kind))
		}
		apiErr := cmp.Or(decodeJSON(call.RawBody, &call.body), call.body.validateLengths(""))
		if apiErr == nil && call.body.Amount != nil && kind != history.Void {
			call.Currency = call.body.Amount.getCurrency()
			call.Amount, apiErr = call.body.Amount.parsePositiveMinorUnits("/amount")
		}
		return apiErr
	}
}

func getPayment(call *apiCall) (resource, *apiError) { return call.payment, nil }

func (m *mock) captureAuthorization(call *apiCall) (resource, *apiError) {
	authorization := call.payment
	capturedAmount := authorization.amount - authorization.entry.GetRemainingAmount(history.Capture)
	switch status := authorization.getStatus(); {
	case authorization.isExpired:
		return nil, newBusinessError("AUTHORIZATION_EXPIRED", "The authorization has expired.")
	case status == statusVoided:
		return nil, newBusinessError("AUTHORIZATION_VOIDED", "The authorization has been voided.")
	case status == statusCaptured:
		return nil, newBusinessError("AUTHORIZATION_ALREADY_CAPTURED", "The authorization has a final capture, or has been captured in full.")
	case !authorization.entry.IsDone():
		return nil, newBusinessError("AUTHORIZATION_DENIED", "The authorization has the status %s.", status)
	case call.Currency != call.order.getCurrency():
		return nil, newBusinessError("AUTH_CAPTURE_CURRENCY_MISMATCH", "The authorization is in %s.", call.order.getCurrency())
	case (capturedAmount+call.Amount)*100 > authorization.amount*maxCapturePercent:
		return nil, newBusinessError("MAX_CAPTURE_AMOUNT_EXCEEDED", "The captures would exceed %d%% of the authorization.", maxCapturePercent)
	}
	return m.createChildPayment(call, &captureType)
}

func (m *mock) voidAuthorization(call *apiCall) (resource, *apiError) {
	authorization := call.payment
	switch status := authorization.getStatus(); {
	case status == statusVoided:
		return nil, newBusinessError("PREVIOUSLY_VOIDED", "The authorization has been voided or has expired.")
	case status == statusCaptured:
		return nil, newBusinessError("PREVIOUSLY_CAPTURED", "The authorization has a final capture, or has been captured in full.")
	case !authorization.entry.IsDone():
		return nil, newBusinessError("CANNOT_BE_VOIDED", "The authorization has the status %s.", status)
	}
	call.newEntry = m.recordVoid(call.ParsedCall, authorization)
	return authorization, nil
}

func (m *mock) recordVoid(call ledger.ParsedCall, authorization *payment) *ledger.Entry {
	entry := m.Ledger.AddEntry(m.Spec.Name, call, authorization.entry, ledger.Succeeded)
	m.paymentsByEntry[entry] = m.newChildPayment(authorization, &captureType, requestBody{IsFinalCapture: true}, call.Amount)
	authorization.updatedAt = m.Ledger.Now()
	m.emitStatusEvent(entry, authorization)
	return entry
}

func (m *mock) refundCapture(call *apiCall) (resource, *apiError) {
	capture := call.payment
	switch remainingAmount := capture.entry.GetRemainingAmount(history.Refund); {
	case capture.entry.IsPending():
		return nil, newBusinessError("PENDING_CAPTURE", "A pending capture cannot be refunded.")
	case !capture.entry.IsDone():
		return nil, newBusinessError("REFUND_NOT_ALLOWED", "A declined capture cannot be refunded.")
	case capture.entry.IsDisputed():
		return nil, newBusinessError("REFUND_NOT_PERMITTED_DUE_TO_CHARGEBACK", "The capture has been charged back.")
	case m.Ledger.Now().Sub(capture.createdAt) > refundPeriod:
		return nil, newBusinessError("REFUND_TIME_LIMIT_EXCEEDED", "The capture is older than 180 days.")
	case call.Currency != call.order.getCurrency():
		return nil, newBusinessError("REFUND_CAPTURE_CURRENCY_MISMATCH", "The capture is in %s.", call.order.getCurrency())
	case remainingAmount <= 0:
		return nil, newBusinessError("CAPTURE_FULLY_REFUNDED", "The capture has been refunded in full.")
	case call.Amount > remainingAmount:
		return nil, newBusinessError("REFUND_AMOUNT_EXCEEDED", "At most %s can still be refunded.", formatAmount(remainingAmount, call.Currency).Value)
	}
	return m.createChildPayment(call, &refundType)
}

// createChildPayment executes a valid capture or refund. An invoice id that the payment only inherits may repeat.
func (m *mock) createChildPayment(call *apiCall, childType *paymentType) (resource, *apiError) {
	p, outcome := m.newChildPayment(call.payment, childType, call.body, call.Amount), call.selectOutcome()
	if apiErr := m.validateInvoiceID(p, call.body.InvoiceID); apiErr != nil {
		return nil, apiErr
	}
	if m.recordPayment(call, p, outcome); outcome == ledger.Declined && childType == &refundType {
		return nil, newBusinessError("REFUND_FAILED_INSUFFICIENT_FUNDS", "The merchant's balance does not cover the refund.")
	}
	call.payment.updatedAt = m.Ledger.Now()
	m.publishPayment(p, call.body.InvoiceID)
	return p, nil
}
