package stripe

import (
	"cmp"
	"net/http"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// The statuses of a payout.
const (
	payoutPending  = "pending"
	payoutPaid     = "paid"
	payoutFailed   = "failed"
	payoutCanceled = "canceled"
)

// defaultBankAccount is the destination of a payout that names none.
const defaultBankAccount = "ba_default"

type payout struct {
	moneyObject
	ArrivalDate               int64      `json:"arrival_date"`
	BalanceTransaction        nullString `json:"balance_transaction"`
	Description               nullString `json:"description"`
	Destination               string     `json:"destination"`
	FailureBalanceTransaction nullString `json:"failure_balance_transaction"`
	FailureCode               nullString `json:"failure_code"`
	FailureMessage            nullString `json:"failure_message"`
	Method                    string     `json:"method"`
	Status                    string     `json:"status"`

	entry *ledger.Entry
}

func (p *payout) matchesFilters(params formParams) bool {
	return params.matchesFilter("status", nullString(p.Status)) && params.matchesFilter("destination", nullString(p.Destination))
}

// describePayout prefers the connected account as the recipient, since a platform rarely knows its sellers' bank accounts.
func describePayout(call *apiCall) {
	call.Kind, call.Recipient = history.Payout, cmp.Or(getConnectedAccount(call.Header), call.params.Get("destination"))
}

func (m *mock) createPayout(call *apiCall) (any, *apiError) {
	_, amountErr := call.params.parseAmount("amount", 0)
	currency, currencyErr := call.params.parseCurrency("")
	method, methodErr := call.params.parseChoice("method", "standard", "standard", "instant")
	if apiErr := cmp.Or(call.params.requireParams("amount", "currency"), amountErr, currencyErr, methodErr); apiErr != nil {
		return nil, apiErr
	}
	outcome, isReturned := ledger.PendingThenSucceeded, call.GetForcedOutcome() == ledger.SucceededThenFailed
	if call.GetForcedOutcome() == ledger.PendingThenFailed || call.ForcesUnknownStatus() {
		outcome = ledger.PendingThenFailed
	}
	entry := m.recordCall(call, nil, call.selectFundsOutcome(outcome))
	stripePayout := &payout{
		moneyObject: m.buildEntryObject("payout", call, currency, newOrigin(call)), Description: call.params.getString("description", ""),
		Destination: cmp.Or(call.params.Get("destination"), defaultBankAccount), Method: method, Status: payoutPending, entry: entry,
	}
	if stripePayout.ArrivalDate, m.objectsByEntry[entry] = stripePayout.Created, stripePayout; !entry.IsPending() {
		return nil, newInsufficientBalanceError()
	}
	if call.ForcesUnknownStatus() {
		stripePayout.Status = provider.UnknownStatus
	}
	stripePayout.BalanceTransaction = m.addBalanceTransaction("payout", &stripePayout.moneyObject, -stripePayout.Amount)
	addObject(m, &m.payouts, stripePayout)
	m.emitEvent(entry, "payout.created", stripePayout, call)
	m.Ledger.RunAfter(pendingDuration, func() {
		if !entry.IsPending() {
			return
		}
		m.Ledger.SettleEntry(entry, outcome.GetFinalState())
		if m.reportPayout(stripePayout); isReturned {
			// The outcome changes only now, because an entry that is created with it is never pending.
			entry.Outcome = ledger.SucceededThenFailed
			m.Ledger.ScheduleLateOutcome(entry, m.GetReportChannel(), func() { m.reportPayout(stripePayout) })
		}
	})
	return stripePayout, nil
}

// reportPayout gives the payout the final state of its entry, and sends the events.
func (m *mock) reportPayout(stripePayout *payout) {
	eventType := stripePayout.setResult(stripePayout.entry.IsDone())
	if !stripePayout.entry.IsDone() {
		stripePayout.FailureBalanceTransaction = m.addBalanceTransaction("payout_failure", &stripePayout.moneyObject, stripePayout.Amount)
	}
	m.emitEvent(stripePayout.entry, "payout.updated", stripePayout, nil)
	m.emitEvent(stripePayout.entry, eventType, stripePayout, nil)
}

func (p *payout) setResult(isPaid bool) (eventType string) {
	if p.Status, p.FailureCode, p.FailureMessage = payoutPaid, "", ""; !isPaid {
		p.Status, p.FailureCode, p.FailureMessage = payoutFailed, "account_closed", "The bank account has been closed."
	}
	return "payout." + p.Status
}

func (m *mock) cancelPayout(call *apiCall, stripePayout *payout) (any, *apiError) {
	if stripePayout.Status != payoutPending {
		return nil, newAPIError(http.StatusBadRequest, "", "Only a pending payout can be canceled. This one is %s.", stripePayout.Status)
	}
	m.Ledger.SettleEntry(stripePayout.entry, history.EffectReversed)
	stripePayout.Status = payoutCanceled
	stripePayout.FailureBalanceTransaction = m.addBalanceTransaction("payout_cancel", &stripePayout.moneyObject, stripePayout.Amount)
	m.emitEvent(stripePayout.entry, "payout.canceled", stripePayout, call)
	return stripePayout, nil
}
