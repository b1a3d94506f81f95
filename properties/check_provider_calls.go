package properties

import (
	"fmt"

	"github.com/paytwice/paytwice/history"
)

// RuleChangedBody is the rule of two different provider calls under one key.
const RuleChangedBody = "changed-body"

// checkProviderCalls checks polite-retries. It reports the first violation of each rule.
func checkProviderCalls(g *orderGroup) (isTested bool) {
	type route struct{ link, name string }
	type routeKey struct {
		route
		account int
		key     string
	}
	callsByRoute, firstCallByKey := map[route][]int{}, map[routeKey]int{}
	// A service that forwards the client's key also forwards a changed payload, for the provider to reject.
	mayForwardChange := g.hasOperation(func(o *operation) bool { return len(o.siblings) > 0 || o.ChangedField != "" })
	var hasExceededLimit, hasChangedPayload bool
	for _, i := range g.callIndexes {
		message := &g.history.Messages[i]
		isTested = isTested || message.Call.Key != "" || g.settings.MaxCallCount > 0
		callRoute := route{message.Link, message.Name}
		callsByRoute[callRoute] = append(callsByRoute[callRoute], i)
		if callCount := len(callsByRoute[callRoute]); !hasExceededLimit && g.settings.MaxCallCount != 0 && callCount > g.settings.MaxCallCount && callCount > g.getCallLimit(message.Start) {
			hasExceededLimit = true
			g.addFinding("max-calls", Permanent, evidence{operations: g.operations, messageIndexes: callsByRoute[callRoute]},
				fmt.Sprintf("%s made more than %d calls to %s", g, g.getCallLimit(message.Start), message.Name),
				fmt.Sprintf("The contract allows %d for each attempt of the client.", g.settings.MaxCallCount))
		}
		callKey := routeKey{callRoute, message.Call.Account, message.Call.Key}
		if firstIndex, isReused := firstCallByKey[callKey]; !isReused {
			firstCallByKey[callKey] = i
		} else if message.Call.Key != "" && !mayForwardChange && !hasChangedPayload && g.history.Messages[firstIndex].Call.PayloadDigest != message.Call.PayloadDigest {
			hasChangedPayload = true
			g.addFinding(RuleChangedBody, Permanent, evidence{operations: g.operations, messageIndexes: []int{firstIndex, i}},
				fmt.Sprintf("%s sent two different requests to %s under one provider key", g, message.Name),
				"A provider replays the first or refuses the second, so the second can never take effect.")
		}
	}
	return isTested
}

// getCallLimit returns the maximum number of calls to one route by timestamp. Each attempt and each restart has its own retry budget.
// So does each return of the browser and each event, if the service requests a payment that the customer has approved.
func (g *orderGroup) getCallLimit(timestamp history.Time) int {
	budgetCount := g.faults.restartCount + countMatches(g.history.Messages, func(m history.Message) bool {
		return (m.Role == history.Browser || m.Role == history.Webhook) && m.Start <= timestamp &&
			g.hasOperation(func(o *operation) bool { return o.IsOnlyApproved && o.Order == m.Order })
	})
	for _, o := range g.operations {
		budgetCount += max(1, o.Baseline.PeriodCount) * countMatches(o.responses, func(r response) bool { return r.Start <= timestamp })
	}
	return g.settings.MaxCallCount * max(1, budgetCount)
}
