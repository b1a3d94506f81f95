package shrinker

import (
	"context"
	"reflect"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/scenarios"
)

// maxFlakyRunCount is the maximum number of runs of each candidate for a flaky plan.
const maxFlakyRunCount = 10

// minimizer reduces a failing plan by delta debugging, and then simplifies its values.
type minimizer struct {
	// isFailingRun runs a plan once and reports whether it fails. It is called from several goroutines.
	isFailingRun func(ctx context.Context, plan scenarios.Plan) bool
	// isFlaky means that the plan doesn't fail every time. A candidate is then accepted if it fails once in maxFlakyRunCount
	// runs. Otherwise it must fail in two consecutive runs, so that a reliable failure doesn't become flaky.
	isFlaky bool
	// parallelism is the number of candidates that run concurrently.
	parallelism int
}

// minimizePlan returns the smallest failing plan that it finds before ctx is done.
func (m minimizer) minimizePlan(ctx context.Context, plan scenarios.Plan) scenarios.Plan {
	if plan.GetCopyCount() > 0 {
		if plan = m.minimizeCopyCount(ctx, plan); plan.GetCopyCount() > 0 {
			return m.removeUnneededFaults(ctx, plan)
		}
	}
	var passedPlans []scenarios.Plan
	for isReduced := true; isReduced; {
		isReduced = false
		candidates := slices.DeleteFunc(slices.Concat(listSmallerPlans(plan), listSequentialPlans(plan), listSimplerPlans(plan)), func(candidate scenarios.Plan) bool {
			return len(candidate.Steps) == 0 || haveSameSteps(candidate, plan) || containsPlan(passedPlans, candidate)
		})
		for batch := range slices.Chunk(candidates, max(1, m.parallelism)) {
			if isReduced || ctx.Err() != nil {
				break
			}
			hasFailed, _ := concurrency.MapSlice(batch, func(candidate scenarios.Plan) (bool, error) { return m.isFailing(ctx, candidate), nil })
			for i, candidate := range batch {
				if !hasFailed[i] {
					passedPlans = append(passedPlans, candidate)
				} else if !isReduced {
					plan, isReduced = candidate, true
				}
			}
		}
	}
	// A minimal race then spans two instances only if it needs both, which distinguishes an in-process lock from no lock.
	if candidate := pinRequestsToFirstInstance(plan); ctx.Err() == nil && !haveSameSteps(candidate, plan) && m.isFailing(ctx, candidate) {
		return candidate
	}
	return plan
}

func (m minimizer) isFailing(ctx context.Context, plan scenarios.Plan) bool {
	if !m.isFlaky {
		hasFailedFirstRun := m.isFailingRun(ctx, plan)
		return hasFailedFirstRun && m.isFailingRun(ctx, plan)
	}
	for range maxFlakyRunCount {
		if ctx.Err() == nil && m.isFailingRun(ctx, plan) {
			return true
		}
	}
	return false
}

func haveSameSteps(plan, other scenarios.Plan) bool {
	return reflect.DeepEqual(plan.Steps, other.Steps)
}

func containsPlan(plans []scenarios.Plan, plan scenarios.Plan) bool {
	return slices.ContainsFunc(plans, func(other scenarios.Plan) bool { return haveSameSteps(plan, other) })
}

// pinRequestsToFirstInstance returns a copy of plan whose concurrent requests are all sent to the first instance.
func pinRequestsToFirstInstance(plan scenarios.Plan) scenarios.Plan {
	pinnedPlan := plan.Clone()
	for i := range pinnedPlan.Steps {
		step := &pinnedPlan.Steps[i]
		for j := range step.Race {
			step.Race[j].Instance = 1
		}
		for _, f := range step.Faults {
			if f.ConcurrentRequest != nil {
				f.ConcurrentRequest.Instance = 1
				if step.Send != "" {
					step.Instance = 1
				}
			}
		}
	}
	return pinnedPlan
}

// listSmallerPlans returns copies of plan with one part removed, the largest removals first.
func listSmallerPlans(plan scenarios.Plan) (plans []scenarios.Plan) {
	addCandidate := func(removePart func(*scenarios.Plan)) {
		candidate := plan.Clone()
		if removePart(&candidate); !containsPlan(plans, candidate) {
			plans = append(plans, candidate)
		}
	}
	for _, step := range plan.Steps {
		for _, r := range step.ListAllRequests() {
			addCandidate(func(candidate *scenarios.Plan) {
				candidate.Steps = slices.DeleteFunc(candidate.Steps, func(s scenarios.Step) bool { return !affectsOrder(s, r.Order) })
			})
		}
	}
	for chunkSize := len(plan.Steps) / 2; chunkSize >= 1; chunkSize /= 2 {
		for startIndex := 0; startIndex < len(plan.Steps); startIndex += chunkSize {
			addCandidate(func(candidate *scenarios.Plan) {
				candidate.Steps = slices.Delete(candidate.Steps, startIndex, min(len(candidate.Steps), startIndex+chunkSize))
			})
		}
	}
	addCandidate(func(candidate *scenarios.Plan) { *candidate = candidate.RemoveFaults() })
	for i, step := range plan.Steps {
		for j := range step.Faults {
			addCandidate(func(candidate *scenarios.Plan) {
				candidate.Steps[i].Faults = deleteElement(candidate.Steps[i].Faults, j)
			})
		}
		for j := range step.Race {
			addCandidate(func(candidate *scenarios.Plan) {
				s := &candidate.Steps[i]
				if s.Race = deleteElement(s.Race, j); len(s.Race) == 1 {
					s.Request, s.Race = s.Race[0], nil
				}
			})
		}
	}
	return plans
}

// listSequentialPlans returns copies of plan in which ordinary steps replace one fault or race. A failure may need only
// the concurrent request, the retry or the delay that a fault causes.
func listSequentialPlans(plan scenarios.Plan) (plans []scenarios.Plan) {
	replaceStep := func(index int, steps ...scenarios.Step) {
		candidate := plan.Clone()
		candidate.Steps = slices.Replace(candidate.Steps, index, index+1, steps...)
		plans = append(plans, candidate.Clone())
	}
	for i, step := range plan.Steps {
		for j, f := range step.Faults {
			reducedStep := step
			reducedStep.Faults = deleteElement(slices.Clone(step.Faults), j)
			switch {
			case f.ConcurrentRequest != nil:
				replaceStep(i, reducedStep, scenarios.Step{Request: *f.ConcurrentRequest})
				replaceStep(i, scenarios.Step{Request: *f.ConcurrentRequest}, reducedStep)
			case step.Send != "" && !f.HasTrait(faults.ForcesOutcome):
				replaceStep(i, reducedStep, scenarios.Step{Request: step.Request})
			}
			if step.Send != "" && i < len(plan.Steps)-1 {
				replaceStep(i, reducedStep, scenarios.Step{Wait: step.Order})
			}
		}
		if len(step.Race) == 2 && len(step.Faults) == 0 {
			replaceStep(i, scenarios.Step{Request: step.Race[0]}, scenarios.Step{Request: step.Race[1]})
			replaceStep(i, scenarios.Step{Request: step.Race[1]}, scenarios.Step{Request: step.Race[0]})
		}
	}
	return plans
}

// deleteElement returns nil instead of an empty slice, so that equivalent plans compare equal.
func deleteElement[T any](elements []T, index int) []T {
	if len(elements) == 1 {
		return nil
	}
	return slices.Delete(elements, index, index+1)
}

func affectsOrder(step scenarios.Step, orderName string) bool {
	return step.Wait == orderName || step.Webhook == orderName || step.Idle > 0 || step.Advance > 0 ||
		slices.ContainsFunc(step.ListAllRequests(), func(r scenarios.Request) bool { return r.Order == orderName })
}

// requestSimplifications and faultSimplifications each reset one field to its simplest value.
var (
	requestSimplifications = []func(*scenarios.Request){
		func(r *scenarios.Request) { r.Instance = 0 },
		func(r *scenarios.Request) { r.IsAbandoned = false },
		func(r *scenarios.Request) { r.Caller = 0 },
		func(r *scenarios.Request) { r.Change = "" },
		// A minimal plan that changes another field therefore shows that the service compares the amount.
		func(r *scenarios.Request) {
			if r.Change != "" {
				r.Change = scenarios.ChangeAmount
			}
		},
		func(r *scenarios.Request) { r.Percent = 0 },
		// A minimal plan with an amount therefore shows that the defect depends on that amount.
		func(r *scenarios.Request) { r.Amount = 0 },
	}
	faultSimplifications = []func(*scenarios.Fault){
		func(f *scenarios.Fault) { f.IsPersistent = false },
		func(f *scenarios.Fault) { f.RetriesUntilFinal = false },
		func(f *scenarios.Fault) { f.AwaitsWorkers = false },
		func(f *scenarios.Fault) { f.StepCount = 0 },
		// A minimal plan with another status therefore shows that the service handles that status differently from the default.
		func(f *scenarios.Fault) {
			if f.HasTrait(faults.ShrinksToDefault) && f.Variant != "" {
				f.Variant = faults.Fault{Kind: f.Kind, Link: f.Link}.GetVariant()
			}
		},
	}
)

// listSimplerPlans returns copies of plan with one simplification applied to all steps, so that retries remain identical.
func listSimplerPlans(plan scenarios.Plan) (plans []scenarios.Plan) {
	for _, simplifyRequest := range requestSimplifications {
		plans = append(plans, plan.MapRequests(simplifyRequest))
	}
	for _, simplifyFault := range faultSimplifications {
		candidate := plan.Clone()
		for _, step := range candidate.Steps {
			for i := range step.Faults {
				simplifyFault(&step.Faults[i])
			}
		}
		plans = append(plans, candidate)
	}
	return plans
}
