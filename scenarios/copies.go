package scenarios

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

const (
	// burstSize exceeds the usual size of a connection pool or thread pool.
	burstSize = 64
	// backlogSize exceeds the usual size of a worker's page, which is 10 to 100 rows.
	backlogSize = 101
)

// GetCopyCount returns the highest CopyCount of the plan's steps.
func (p Plan) GetCopyCount() (copyCount int) {
	for _, step := range p.Steps {
		copyCount = max(copyCount, step.CopyCount)
	}
	return copyCount
}

// ListCopiedRequests returns the step's own requests, once for each copy. Copy n has the suffix -n on its order and key, except the first.
func (s Step) ListCopiedRequests() []Request {
	requests := s.ListOwnRequests()
	for copyNumber := 2; copyNumber <= s.CopyCount; copyNumber++ {
		for _, request := range s.ListOwnRequests() {
			stem, _, _ := strings.Cut(request.Key, ".")
			request.Order, request.Key = fmt.Sprint(request.Order, "-", copyNumber), fmt.Sprint(stem, "-", copyNumber, request.Key[len(stem):])
			requests = append(requests, request)
		}
	}
	return requests
}

// ListCopiedFaults returns the step's faults. A fault that forces the provider's outcome is listed once for each copy.
func (s Step) ListCopiedFaults() (stepFaults []Fault) {
	for _, fault := range s.Faults {
		if stepFaults = append(stepFaults, fault); fault.HasTrait(faults.ForcesOutcome) {
			stepFaults = append(stepFaults, slices.Repeat([]Fault{fault}, max(0, s.CopyCount-1))...)
		}
	}
	return stepFaults
}

// isFirstOfItsHandler reports whether no earlier operation has the same route, kind and timing, and so the same pool and worker.
func (b *scenarioBuilder) isFirstOfItsHandler() bool {
	o := b.operation
	return o == &b.Operations[slices.IndexFunc(b.Operations, func(other Operation) bool {
		return other.Route == o.Route && other.Kind == o.Kind && other.Baseline.IsAsync == o.Baseline.IsAsync && !other.Baseline.ExpectsRefusal
	})]
}

// copySetupSteps returns the setup steps of the operation for copyCount orders.
func (b *scenarioBuilder) copySetupSteps(copyCount int) []Step {
	steps := slices.Clone(b.flow.SetupSteps)
	for i := range steps {
		if steps[i].Send != "" {
			steps[i].CopyCount = copyCount
		}
	}
	return steps
}

// addBurst sends the operation for many orders of one caller to one instance at once. That instance must then accept a new order.
func addBurst(b *scenarioBuilder) {
	// Calls that are correlated by time can be attributed only while orders run one at a time.
	if !b.isFirstOfItsHandler() || b.CorrelatesByTime || b.operation.ParentName != "" && b.operation.Kind == history.OperationWrite {
		return
	}
	request := b.flow.Step.Request
	request.Instance = 1
	steps := append(b.copySetupSteps(burstSize), Step{Race: []Request{request}, CopyCount: burstSize})
	b.plans = append(b.plans, newPlan(b.operation.Name+": burst of orders", steps...))
}

// addBacklog has the provider decline the operation for many orders, and then sends one that only a worker can complete.
func addBacklog(b *scenarioBuilder) {
	flows := b.listFlows(b.operation.Name)
	i := slices.IndexFunc(flows, func(flow *Flow) bool {
		return flow.forcesFailure() && !flow.Step.Faults[0].HasTrait(faults.DefersOutcome)
	})
	// If calls are correlated by time, the declines could belong to the last order, and would excuse it.
	if i < 0 || !b.isFirstOfItsHandler() || b.CorrelatesByTime {
		return
	}
	declinedStep := flows[i].Step
	declinedStep.CopyCount = backlogSize
	lastStep := newSendStep(b.operation.BuildRequest("B", "k2"))
	if !b.operation.Baseline.IsAsync {
		// A synchronous operation reaches the worker only if its outcome is unknown and its client doesn't retry.
		lostResponse := declinedStep.Faults[0]
		lostResponse.Kind = faults.LoseReply
		lastStep.Faults, lastStep.IsAbandoned = []Fault{lostResponse}, true
	}
	steps := slices.Concat(b.copySetupSteps(backlogSize), []Step{declinedStep, orderAWaitStep}, b.BuildSetupSteps(b.operation, "B"))
	if slices.ContainsFunc(b.flow.SetupSteps, func(step Step) bool { return step.Wait != "" }) {
		steps = append(steps, Step{Wait: "B"})
	}
	b.plans = append(b.plans, newPlan(b.operation.Name+": after a backlog of declines", append(steps, lastStep)...))
}
