package shrinker

import (
	"context"

	"github.com/paytwice/paytwice/scenarios"
)

// minimizeCopyCount returns plan without copies if one copy fails, and otherwise halves the copies while the plan fails.
// Each candidate keeps at least one copy, so that it runs on a temporary stack: on another, earlier plans may have left a backlog.
func (m minimizer) minimizeCopyCount(ctx context.Context, plan scenarios.Plan) scenarios.Plan {
	if m.isFailing(ctx, setCopyCount(plan, 1)) {
		return setCopyCount(plan, 0)
	}
	for copyCount := plan.GetCopyCount() / 2; copyCount > 1 && m.isFailing(ctx, setCopyCount(plan, copyCount)); copyCount /= 2 {
		plan = setCopyCount(plan, copyCount)
	}
	return plan
}

// removeUnneededFaults tries each fault of a plan with copies once, because every run needs a new stack.
func (m minimizer) removeUnneededFaults(ctx context.Context, plan scenarios.Plan) scenarios.Plan {
	for i := range plan.Steps {
		for j := len(plan.Steps[i].Faults) - 1; j >= 0; j-- {
			candidate := plan.Clone()
			if candidate.Steps[i].Faults = deleteElement(candidate.Steps[i].Faults, j); m.isFailing(ctx, candidate) {
				plan = candidate
			}
		}
	}
	return plan
}

// setCopyCount returns a copy of plan in which no step has more than copyCount copies.
func setCopyCount(plan scenarios.Plan, copyCount int) scenarios.Plan {
	plan = plan.Clone()
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.CopyCount = min(step.CopyCount, copyCount); step.CopyCount == 0 && len(step.Race) == 1 {
			step.Request, step.Race = step.Race[0], nil
		}
	}
	return plan
}
