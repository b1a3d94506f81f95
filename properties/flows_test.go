package properties_test

import (
	"testing"

	"github.com/paytwice/paytwice/history"
)

var (
	shipmentRule = history.SideEffectRule{Name: "shipment", TriggerNames: []string{"pay"}}
	receiptRule  = history.SideEffectRule{Name: "receipt", TriggerNames: []string{"pay"}, IsCall: true}
)

func (s *scenario) addSideEffects(rule history.SideEffectRule, count int) {
	s.SideEffects = append(s.SideEffects, history.SideEffectResult{SideEffectRule: rule, Order: s.orderIndex, Items: make([]history.SideEffectItem, count)})
}

func TestSideEffectOccursOnceForEachSuccess(t *testing.T) {
	buildPayment := func(rule history.SideEffectRule, count int, fault string) func(*scenario) {
		return func(s *scenario) {
			if s.addSuccessfulPay(); fault != "" {
				s.injectFault(fault, history.Store)
			}
			s.addSideEffects(rule, count)
		}
	}
	repeatableRule, deduplicatedRule := shipmentRule, receiptRule
	repeatableRule.MayRepeat, deduplicatedRule.IsDeduplicated = true, true
	assertNoFinding(t, "once", buildPayment(shipmentRule, 1, ""))
	assertNoFinding(t, "at least once", buildPayment(repeatableRule, 2, ""))
	assertNoFinding(t, "a call that couldn't be recorded is repeated", buildPayment(receiptRule, 2, "drop"))
	assertFinding(t, "twice", "no-double-effect/repeated-shipment standing", buildPayment(shipmentRule, 2, "drop"))
	assertFinding(t, "a call twice in a race", "no-double-effect/repeated-receipt standing", buildPayment(receiptRule, 2, "pause"))
	assertFinding(t, "a call twice despite keys", "no-double-effect/repeated-receipt standing", buildPayment(deduplicatedRule, 2, "drop"))
	assertFinding(t, "never", "no-lost-operation/missing-shipment unfinished", buildPayment(shipmentRule, 0, ""))
	assertFinding(t, "after a decline", "books-agree/unpaid-shipment standing", func(s *scenario) {
		attempt := s.addPay("k1").sendRequest()
		s.addDecline()
		attempt.addResponses(newRefusal(402))
		s.addSideEffects(shipmentRule, 1)
	})
}

func TestUnpaidCheckoutNeedsNoChargeAndAllowsNoCompletedRecord(t *testing.T) {
	buildCheckout := func(awaitsCustomer bool, state history.RecordState) func(*scenario) {
		return func(s *scenario) {
			s.addPay("k1").applyOptions(markAsync, func(o *history.Operation) {
				o.Baseline.HasCustomer, o.AwaitsCustomer = true, awaitsCustomer
			}).addResponses(newSuccess("p1"))
			s.addLookup(newRecord("p1", state))
		}
	}
	assertNoFinding(t, "open", buildCheckout(true, history.RecordPending))
	assertFinding(t, "recorded as paid", "books-agree/record-without-money standing", buildCheckout(true, history.RecordDone))
	assertFinding(t, "no checkout", "no-lost-operation/no-effect unfinished", buildCheckout(false, history.RecordPending))
}

func TestEachRecipientIsPaidOnce(t *testing.T) {
	buildSplit := func(amount int64, recipients ...string) func(*scenario) {
		return func(s *scenario) {
			attempt := s.addOperation(history.OperationPay, "k1", basePrice, history.Charge, history.Transfer).
				applyOptions(func(o *history.Operation) { o.Baseline.RecipientCount = 2 }).sendRequest()
			s.addCharge()
			for _, recipient := range recipients {
				s.addEffect(history.Transfer, amount).Recipient = recipient
			}
			attempt.addResponses(newSuccess("p1"))
		}
	}
	assertNoFinding(t, "both", buildSplit(500, "a", "b"))
	assertFinding(t, "one twice", "no-double-effect/payout standing", buildSplit(500, "a", "a"))
	assertFinding(t, "only one", "books-agree/success-without-money standing", buildSplit(500, "a"))
	assertFinding(t, "more than was charged", "within-limits/shares standing", buildSplit(1500, "a", "b"))
}

func TestFailedPayoutReturnsTheMoneyOnce(t *testing.T) {
	buildFailure := func(balanceChange int64) func(*scenario) {
		return func(s *scenario) {
			attempt := s.addOperation(history.OperationPayout, "k1", basePrice, history.Payout).
				applyOptions(markAsync, func(o *history.Operation) { o.Baseline.BalanceSign = -1 }).sendRequest()
			s.addEffect(history.Payout, basePrice).State = history.EffectFailed
			attempt.addResponses(newAcceptance("p1"))
			s.setBalanceChange(balanceChange)
		}
	}
	assertNoFinding(t, "once", buildFailure(0))
	assertFinding(t, "never", "books-agree/balance standing", buildFailure(-basePrice))
	assertFinding(t, "twice", "books-agree/balance standing", buildFailure(basePrice))
}

func TestEachAccountAndTheirTotalAreChecked(t *testing.T) {
	buildTransfer := func(payerBalance, debit, credit int64) func(*scenario) {
		return buildWithoutLedger(func(s *scenario) {
			payerView, shopView := history.AccountView{}, history.AccountView{Index: 1}
			s.addPay("k1").applyOptions(func(o *history.Operation) {
				o.Baseline.AccountChanges = []history.AccountChange{{AccountView: payerView, Sign: -1}, {AccountView: shopView}}
			}).addResponses(newSuccess("p1"), newSuccess("p1"))
			s.setBalanceChange(credit - debit)
			s.Accounts = []history.AccountBalance{
				{AccountView: payerView, Balance: history.Balance{Before: payerBalance, After: payerBalance - debit}, MinAmount: new(int64(0))},
				{AccountView: shopView, Balance: history.Balance{After: credit}},
			}
		})
	}
	assertNoFinding(t, "once", buildTransfer(9000, basePrice, basePrice))
	assertFinding(t, "half paid", "books-agree/balance standing", buildTransfer(9000, basePrice, basePrice/2))
	assertFinding(t, "twice", "no-double-capture/balance standing", buildTransfer(9000, 2*basePrice, 2*basePrice))
	assertFinding(t, "overdrawn", "within-limits/overdraft standing", buildTransfer(1000, basePrice, basePrice))
}
