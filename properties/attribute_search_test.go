package properties_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
)

func TestEachChoiceOfCompensationsIsTried(t *testing.T) {
	buildEqualPayments := func(firstRefundAmount int64) func(*scenario) {
		return func(s *scenario) {
			addRefundOfLatestCharge := func(amount int64) {
				chargeID := s.findLatestEffect(history.Capture).ID
				s.addEffect(history.Refund, amount).Parent = chargeID
			}
			s.Settings.IsOncePerOrder = true
			holdsFirst := func(o *history.Operation) { o.Baseline.Effects = []history.EffectKind{history.Hold, history.Capture} }
			firstAttempt := s.addPay("k0").applyOptions(holdsFirst).sendRequest()
			s.addEffect(history.Hold, basePrice)
			secondAttempt := s.addPay("k1").applyOptions(holdsFirst).sendRequest()
			s.addEffect(history.Capture, basePrice)
			addRefundOfLatestCharge(firstRefundAmount)
			s.addEffect(history.Hold, basePrice)
			firstPay := firstAttempt.addResponses(serverErrorResponse)
			s.addEffect(history.Capture, basePrice)
			secondAttempt.addResponses(newSuccess("p1"))
			firstPay.addResponses(conflictResponse)
			refundAttempt := s.addRefund("k2", basePrice).sendRequest()
			addRefundOfLatestCharge(basePrice)
			refundAttempt.addResponses(newSuccess("r1"))
			firstPay.addResponses(conflictResponse, conflictResponse)
		}
	}
	assertNoFinding(t, "the service has refunded the first charge, and the client the second", buildEqualPayments(basePrice))
	scenarioWithPartialRefund := newScenario()
	buildEqualPayments(basePrice / 2)(scenarioWithPartialRefund)
	assert.NotEmpty(t, listFindings(scenarioWithPartialRefund.History))
}
