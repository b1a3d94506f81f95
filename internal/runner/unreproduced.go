package runner

import (
	"slices"

	"github.com/paytwice/paytwice/internal/shrinker"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// withdrawUnreproducedResults returns results without those that overload can explain. Their runs make the check inconclusive instead.
func (c *checkRun) withdrawUnreproducedResults(results []*shrinker.Result) (remainingResults []*shrinker.Result, err error) {
	for _, result := range results {
		ids := result.ListUnreproducedRecords()
		if len(ids) == 0 {
			remainingResults = append(remainingResults, result)
			continue
		}
		c.runResult.Withdrawn = append(c.runResult.Withdrawn, verdict.WithdrawUnreproducedViolation(result.Violation)...)
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			record, err := c.recorder.LoadRecord(id)
			if err != nil {
				return nil, err
			}
			record.IsUnconfirmed = true
			if err := c.recorder.AddRecord(record, properties.EvaluateHistory(record.History, c.options.CustomProperties...)); err != nil {
				return nil, err
			}
		}
	}
	return remainingResults, nil
}
