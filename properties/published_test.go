package properties_test

import (
	"testing"

	"github.com/paytwice/paytwice/history"
)

func markPublished(o *history.Operation) { o.Baseline.IsAsync, o.Baseline.IsPublished = true, true }

func TestConsumerMayDiscardEitherPayloadOfOneKey(t *testing.T) {
	buildReuse := func(isAppliedByOrder ...bool) func(*scenario) {
		return func(s *scenario) {
			for index, isApplied := range isAppliedByOrder {
				if index > 0 {
					s.addOrder()
				}
				if s.addPay("k1").applyOptions(markPublished).addResponses(newAcceptance("")); isApplied {
					s.addCharge()
				}
			}
		}
	}
	assertNoFinding(t, "the second is discarded", buildReuse(true, false))
	assertNoFinding(t, "the first is discarded", buildReuse(false, true))
	assertFinding(t, "both are applied", "mismatch-rejected/accepted standing", buildReuse(true, true))
	assertFinding(t, "the only message is discarded", "no-lost-operation/no-effect unfinished", buildReuse(false))
}
