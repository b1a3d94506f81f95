package properties_test

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// This file adds late failures, disputes and partial approvals to the simulated service.

const partialApprovalFault fault = "provider approves a part"

const (
	ignoresLateFailure     flaw = "ignores a late failure"
	refundsDisputedPayment flaw = "refunds a disputed payment"
	recordsRequestedAmount flaw = "records a partial approval as the requested amount"
)

var outcomeFlawCases = []flawCase{
	newFlawCase(ignoresLateFailure, properties.BooksAgree, failChargeLate, requireLedger, requireStatusLookup, requireWebhook),
	newFlawCase(ignoresLateFailure, properties.BooksAgree, failRefundLate, requireLedger, requireStatusLookup, requireWebhook),
	newFlawCase(refundsDisputedPayment, properties.WithinLimits, refundDisputedPayment, requireLedger, requireWebhook),
	newFlawCase(recordsRequestedAmount, properties.BooksAgree, sendPay(partialApprovalFault), requireLedger, requireStatusLookup),
}

func requireWebhook(p *policy) { p.ReportedBy = history.ByWebhook }

// applyPartialApproval reduces the order's ledger entries from firstEffectIndex on, and returns the amount that the service records.
func (s *simulatedService) applyPartialApproval(r request, firstEffectIndex int) (recordedAmount int64) {
	// The oracle can't derive the balance from a part of a converted amount, so that would hide the flaws of other orders.
	if r.fault != partialApprovalFault || !s.HasLedger || r.Parent != "" || s.ConvertsCurrency && s.HasBalance && r.flaw != recordsRequestedAmount {
		return r.Amount
	}
	approvedAmount := r.Amount * 7 / 10
	for i := firstEffectIndex; i < len(s.Effects); i++ {
		switch e := &s.Effects[i]; {
		case e.Order != r.Order:
		case e.Kind == history.Capture:
			e.Amount = e.Amount / r.Amount * approvedAmount
		default:
			e.ApprovedAmount = e.Amount / r.Amount * approvedAmount
		}
	}
	if r.flaw == recordsRequestedAmount {
		return r.Amount
	}
	return approvedAmount
}

// drawLateOutcome fails or disputes a charge with no refund, or fails a refund. No request may be in flight.
func (s *simulatedService) drawLateOutcome(t *rapid.T) {
	if !s.HasLedger || len(s.payments) == 0 {
		return
	}
	p := drawChoice(t, "changed payment", s.payments...)
	if refund := s.findRefund(p); refund != nil {
		s.failRefund(p, refund)
	} else if charge := s.findCharge(p); charge != nil {
		s.chargeBack(p, charge, drawChoice(t, "late outcome", history.EffectFailed, history.EffectDone))
	}
}

func (s *simulatedService) findUnchangedEffect(isMatch func(history.Effect) bool) *history.Effect {
	if i := slices.IndexFunc(s.Effects, func(e history.Effect) bool {
		return e.State == history.EffectDone && e.LateOutcomeAt == 0 && isMatch(e)
	}); i >= 0 {
		return &s.Effects[i]
	}
	return nil
}

func (s *simulatedService) findCharge(p *payment) *history.Effect {
	return s.findUnchangedEffect(func(e history.Effect) bool { return e.ID == p.chargeID })
}

func (s *simulatedService) findRefund(p *payment) *history.Effect {
	return s.findUnchangedEffect(func(e history.Effect) bool { return e.Kind == history.Refund && e.Parent == p.chargeID })
}

// reportLateOutcome sets the state of e, and reports whether the service processes the change.
func (s *simulatedService) reportLateOutcome(e *history.Effect, state history.EffectState) (isProcessed bool) {
	s.observeState()
	e.State, e.LateOutcomeAt, e.ReportedBy = state, s.advanceClock(), s.ReportedBy
	s.End += history.Time(properties.GetProcessingTimeout(0) + time.Millisecond)
	ignoredState := map[flaw]history.EffectState{ignoresLateFailure: history.EffectFailed, refundsDisputedPayment: history.EffectDone}[s.flaw]
	return s.ReportedBy != "" && (e.Order < firstFlawedOrder || state != ignoredState)
}

func (s *simulatedService) failRefund(p *payment, refund *history.Effect) {
	if s.reportLateOutcome(refund, history.EffectFailed) {
		p.refundedAmount -= s.getRequestedAmount(refund)
	}
}

// getRequestedAmount returns the amount of e in the currency of the request.
func (s *simulatedService) getRequestedAmount(e *history.Effect) int64 {
	if s.ConvertsCurrency {
		return e.Amount / conversionRate
	}
	return e.Amount
}

// chargeBack fails the charge if state is EffectFailed, and disputes it otherwise.
func (s *simulatedService) chargeBack(p *payment, charge *history.Effect, state history.EffectState) {
	if !s.reportLateOutcome(charge, state) {
		return
	}
	if p.isChargedBack = true; state == history.EffectDone && !s.RecordsDisputes {
		return
	}
	p.state, p.capturedAmount, s.balance = history.RecordFailed, 0, s.balance-p.creditedAmount
}

func failChargeLate(s *simulatedService) {
	p := s.getPayment(s.completePay("key"))
	s.chargeBack(p, s.findCharge(p), history.EffectFailed)
}

func failRefundLate(s *simulatedService) {
	p := s.getPayment(s.completePay("key"))
	s.completeRequest(s.setParent(s.addRefund("refund", 600), p.id), noFault)
	s.failRefund(p, s.findRefund(p))
}

func refundDisputedPayment(s *simulatedService) {
	p := s.getPayment(s.completePay("key"))
	s.chargeBack(p, s.findCharge(p), history.EffectDone)
	s.orderIndex = p.orderIndex
	s.completeRequest(s.setParent(s.addRefund("refund", 600), p.id), noFault)
}

// hasReducedEffect reports whether a late failure or a partial approval gives a second charge on the operation's order another possible owner.
func (s *simulatedService) hasReducedEffect(operationIndex int) bool {
	return slices.ContainsFunc(s.Effects, func(e history.Effect) bool {
		return e.Order == s.Operations[operationIndex].Order && (e.HasFailedLate() || e.IsPartiallyApproved())
	})
}
