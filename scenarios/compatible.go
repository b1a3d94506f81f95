package scenarios

// Percentages of a parent's amount. Any two are within that amount, and all three exceed it.
const firstPartPercent, secondPartPercent, excessPartPercent = 30, 40, 50

// listCompatibleRequests returns the concurrent requests that may succeed together with the flow's request, and update
// the same total. A conflicting request can't expose a lost update, because one of the two requests is refused.
func (s *ServiceProfile) listCompatibleRequests(flow *Flow) (requests []concurrentRequest) {
	if flow.hasForcedOutcome() {
		return nil
	}
	operation := s.FindOperation(flow.Operation)
	if operation.IsDivisible {
		requests = append(requests, concurrentRequest{
			Request: Request{Send: operation.Name, Order: "A", Key: "k2", Percent: secondPartPercent}, label: operation.Name + " within the limit",
			flowPercent: firstPartPercent,
			// If the lookup doesn't show the total, a lost update is visible only as a third part that the service accepts.
			nextSteps: []Step{orderAWaitStep, newSendStep(Request{Send: operation.Name, Order: "A", Key: "k3", Percent: excessPartPercent})},
		})
	}
	if root := s.findRootOperation(operation); operation.Baseline.BalanceSign != 0 && root.Baseline.BalanceSign != 0 {
		requests = append(requests, concurrentRequest{Request: root.BuildRequest("B", "k2"), label: root.Name + " of another order"})
	}
	return requests
}

// findRootOperation returns the ancestor of operation that starts an order, or operation itself.
func (s *ServiceProfile) findRootOperation(operation *Operation) *Operation {
	for operation.ParentName != "" {
		operation = s.FindOperation(operation.ParentName)
	}
	return operation
}
