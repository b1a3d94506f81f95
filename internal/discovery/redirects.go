package discovery

import (
	"cmp"
	"context"
	"fmt"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/target"
)

// discoverRedirects determines which redirects acknowledge the operation, from firstRun and, if that has any, a second run.
func (d *discoverer) discoverRedirects(ctx context.Context, spec *target.Operation, firstRun baselineRun) error {
	patterns := []executor.LocationPattern{}
	defer d.updateModel(func(model *executor.ServiceModel) { model.GetOperation(spec.Name).Classifier.Locations = patterns })
	location, replayLocation := firstRun.trace.FirstResponse.GetRedirectLocation(), firstRun.trace.ReplayResponse.GetRedirectLocation()
	if location == "" && replayLocation == "" || spec.ExpectsRefusal {
		return nil
	}
	secondRun, err := d.runBaseline(ctx, spec.Name)
	if err != nil {
		return err
	}
	if err := d.validateBaselineRun(spec, secondRun); err != nil {
		return secondRun.stack.AppendOutputToError(err)
	}
	pattern := executor.InferLocationPattern(location, secondRun.trace.FirstResponse.GetRedirectLocation())
	replayPattern := executor.InferLocationPattern(replayLocation, secondRun.trace.ReplayResponse.GetRedirectLocation())
	locationID, _ := pattern.MatchLocation(location)
	_, isSameLocation := pattern.MatchLocation(replayLocation)
	replayID, _ := replayPattern.MatchLocation(replayLocation)
	bodyID := d.getOperation(spec.Name).Classifier.SelectID(firstRun.trace.FirstResponse)
	resultID, t := cmp.Or(bodyID, locationID), d.target
	patterns = append(patterns, pattern)
	switch replay := firstRun.History.Attempts[len(firstRun.History.Attempts)-1]; {
	case location != "" && resultID == "" && t.Lookup == nil && len(t.Balances) == 0 && len(t.Providers) == 0:
		attempt, _ := firstRun.findAttempt()
		return fmt.Errorf("operations.%s: %s returned %d %s, which doesn't identify the payment; check the URL, or add `lookup:` or `provider:`",
			spec.Name, spec.Request.Route, attempt.Status, attempt.Response)
	case replayID != "" && replayID == resultID:
		patterns = append(patterns, replayPattern)
	case replayLocation != "" && !isSameLocation && spec.Success == nil && replay.Class == history.Accepted:
		return fmt.Errorf("operations.%s: the repeated request returned %d %s; match that response in `contract.replayed` if it confirms the first request, "+
			"or else in the operation's `failure`, as in {location: /path}", spec.Name, replay.Status, replay.Response)
	}
	return nil
}
