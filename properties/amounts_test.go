package properties_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

const (
	expectedAmountFinding  = "books-agree/amount standing"
	expectedBalanceFinding = "books-agree/balance standing"
)

var surcharge = history.AmountRule{Steps: []history.AmountStep{{Percent: "2.9", Fixed: 30}}}

func declareProviderRule(rule history.AmountRule) func(*history.Operation) {
	return func(o *history.Operation) { o.Baseline.Expectation.Provider, o.Baseline.Expectation.Hold = rule, rule }
}

func declareBalanceRule(rule history.AmountRule) func(*history.Operation) {
	return func(o *history.Operation) { o.Baseline.Expectation.Balance = rule }
}

// buildCharge returns a successful payment of basePrice EUR with one charge.
func buildCharge(rule history.AmountRule, amount int64, currency string, records ...history.Record) func(*scenario) {
	return func(s *scenario) {
		pay := s.addPay("k1").applyOptions(declareProviderRule(rule)).sendRequest()
		s.addEffect(history.Charge, amount).Currency = currency
		if pay.addResponses(newSuccess("p1")); len(records) > 0 {
			s.addLookup(records...)
		}
	}
}

func TestEffectAmountsAndCurrencies(t *testing.T) {
	var identity history.AmountRule
	for _, amount := range []int64{0, basePrice - 1, basePrice + 30, 100 * basePrice} {
		assertFinding(t, "an undeclared amount", expectedAmountFinding, buildCharge(identity, amount, "EUR"))
		assertNoFinding(t, "any amount is declared", buildCharge(history.AmountRule{IsUnchecked: true}, amount, "EUR"))
	}
	assertNoFinding(t, "a declared surcharge", buildCharge(surcharge, 2088, "EUR"))
	assertFinding(t, "a declared surcharge is omitted", expectedAmountFinding, buildCharge(surcharge, basePrice, "EUR"))

	assertFinding(t, "an undeclared currency", expectedAmountFinding, buildCharge(identity, basePrice, "USD"))
	assertFinding(t, "any amount doesn't allow any currency", expectedAmountFinding, buildCharge(history.AmountRule{IsUnchecked: true}, basePrice, "USD"))
	assertNoFinding(t, "a numeric currency code", buildCharge(identity, basePrice, "978"))
	assertNoFinding(t, "a call without a currency", buildCharge(identity, basePrice, ""))
	assertNoFinding(t, "a declared conversion", buildCharge(declaredConversion, conversionRate*basePrice, "SEK"))
	assertFinding(t, "the converted amount in the request's currency", expectedAmountFinding, buildCharge(declaredConversion, conversionRate*basePrice, "EUR"))
}

func TestAFullRefundAfterAPartialRequestIsNoCompensation(t *testing.T) {
	assertFinding(t, "the whole charge is refunded", expectedAmountFinding, func(s *scenario) {
		s.addSuccessfulPay()
		refund := s.addRefund("k1", 600).sendRequest()
		s.addEffect(history.Refund, basePrice)
		refund.addResponses(newSuccess("r1"))
	})
}

func TestAmountFindingHasEveryFigure(t *testing.T) {
	s := newScenario()
	buildCharge(declaredConversion, 2100, "USD")(s)
	findings := properties.EvaluateHistory(s.History).Findings
	require.Len(t, findings, 1)
	assert.Equal(t, "pay A, key k1 requested 20.00 EUR, declared as 220.00 SEK, but its charge is for 21.00 USD", findings[0].Summary)
}

func TestRecordAmounts(t *testing.T) {
	assertFinding(t, "a record with another amount", "books-agree/record-amount standing",
		buildCharge(history.AmountRule{}, basePrice, "EUR", newRecordWithAmounts(100*basePrice, basePrice, 0)))
	assertNoFinding(t, "a debit is negative", func(s *scenario) {
		s.addSuccessfulPay()
		record := newDoneRecord("p1")
		record.Amount = new(int64(-basePrice))
		s.addLookup(record)
	})
	assertNoFinding(t, "a partial capture lowers the amount", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k1", 600).sendWithEffects().addResponses(newSuccess("p1"))
		s.addLookup(newRecordWithAmounts(600, 600, 0))
	})
	for _, amount := range []int64{basePrice, 2088} {
		assertNoFinding(t, "a record with or without the surcharge", buildCharge(surcharge, 2088, "EUR", newRecordWithAmounts(amount, amount, 0)))
	}
	assertFinding(t, "a surcharge doesn't allow any captured amount", "books-agree/captured standing",
		buildCharge(surcharge, 2088, "EUR", newRecordWithAmounts(basePrice, 1000, 0)))
}

func TestRecordedTotalsWithoutALedger(t *testing.T) {
	buildRefunds := func(capturedAmount, refundedAmount int64) func(*scenario) {
		return buildWithoutLedger(func(s *scenario) {
			s.addSuccessfulPay()
			s.addRefund("k1", 400).addResponses(newSuccess("r1"))
			s.addRefund("k2", 500).addResponses(newSuccess("r2"))
			s.addLookup(newRecordWithAmounts(basePrice, capturedAmount, refundedAmount))
		})
	}
	assertNoFinding(t, "the requested totals", buildRefunds(basePrice, 900))
	assertFinding(t, "each refund is counted twice", "books-agree/refunded standing", buildRefunds(basePrice, 1800))
	assertFinding(t, "an update is lost", "books-agree/refunded standing", buildRefunds(basePrice, 500))
	assertFinding(t, "less is captured than requested", "books-agree/captured standing", buildRefunds(1000, 900))
}

func TestBalanceWithFeesAndPeriods(t *testing.T) {
	buildCredit := func(change int64, options ...func(*history.Operation)) func(*scenario) {
		return func(s *scenario) {
			s.disableLedger()
			s.addPay("k1").applyOptions(expectBalanceCredit).applyOptions(options...).addResponses(noResponse, newSuccess("1"))
			s.setBalanceChange(change)
		}
	}
	assertFinding(t, "an undeclared fee", expectedBalanceFinding, buildCredit(basePrice-fixedFee))
	assertNoFinding(t, "a declared fee", buildCredit(basePrice-fixedFee, declareBalanceRule(declaredFee)))
	assertFinding(t, "a declared fee is omitted", expectedBalanceFinding, buildCredit(basePrice, declareBalanceRule(declaredFee)))
	assertFinding(t, "two credits with a fee", "no-double-capture/balance standing", buildCredit(2*(basePrice-fixedFee), declareBalanceRule(declaredFee)))
	assertNoFinding(t, "any change is declared", buildCredit(1, declareBalanceRule(history.AmountRule{IsUnchecked: true})))
	assertNoFinding(t, "one credit for each period", buildCredit(3*basePrice, setThreePeriods))
	assertFinding(t, "a period isn't credited", expectedBalanceFinding, buildCredit(2*basePrice, setThreePeriods))
	assertFinding(t, "a period is credited twice", "no-double-effect/balance standing", buildCredit(4*basePrice, setThreePeriods))
}

func TestEachResultOnOneOrderChangesTheBalance(t *testing.T) {
	for _, hasLedger := range []bool{true, false} {
		assertFinding(t, "one of two credits is lost", expectedBalanceFinding, func(s *scenario) {
			s.Settings.HasLedger = hasLedger
			s.addPay("k1").applyOptions(expectBalanceCredit).sendWithEffects().addResponses(newSuccess("p1"))
			s.addPay("k2").applyOptions(expectBalanceCredit).sendWithEffects().addResponses(newSuccess("p2"))
			s.setBalanceChange(basePrice)
		})
	}
	for _, lastResponse := range []response{newAcceptance("p1"), noResponse} {
		assertFinding(t, "a completed record without its credit", expectedBalanceFinding, func(s *scenario) {
			s.addPay("k1").applyOptions(expectBalanceCredit, markAsync, markAbandoned).sendWithEffects().addResponses(lastResponse)
			s.addLookup(newDoneRecord("p1"))
			s.setBalanceChange(0)
		})
	}
	assertNoFinding(t, "the second key gets the order's payment", func(s *scenario) {
		s.Settings.IsOncePerOrder = true
		s.addSuccessfulPay().applyOptions(expectBalanceCredit)
		s.addPay("k2").applyOptions(expectBalanceCredit).addResponses(newSuccess("p1"))
		s.setBalanceChange(basePrice)
	})
}

func TestBalanceAfterARelease(t *testing.T) {
	buildRelease := func(change int64, addFollowUps func(*scenario)) func(*scenario) {
		return func(s *scenario) {
			s.disableLedger()
			s.addSuccessfulAuthorize().applyOptions(func(o *history.Operation) { o.Baseline.BalanceSign = -1 })
			addFollowUps(s)
			s.setBalanceChange(change)
		}
	}
	addVoids := func(keys ...string) func(*scenario) {
		return func(s *scenario) {
			for _, key := range keys {
				s.addVoid(key).applyOptions(expectBalanceCredit, func(o *history.Operation) { o.ParentAmount = basePrice }).addResponses(newSuccess("p1"))
			}
		}
	}
	assertNoFinding(t, "a void releases the hold", buildRelease(0, addVoids("k1", "k2")))
	assertFinding(t, "a void releases nothing", expectedBalanceFinding, buildRelease(-basePrice, addVoids("k1")))
	assertFinding(t, "two voids release the hold twice", expectedBalanceFinding, buildRelease(basePrice, addVoids("k1", "k2")))

	addPartialCapture := func(s *scenario) { s.addCapture("k1", 600).addResponses(newSuccess("p1")) }
	assertNoFinding(t, "the remainder stays held", buildRelease(-basePrice, addPartialCapture))
	assertNoFinding(t, "the remainder is released", buildRelease(-600, addPartialCapture))
	assertFinding(t, "the captured amount is released too", expectedBalanceFinding, buildRelease(0, addPartialCapture))
}
