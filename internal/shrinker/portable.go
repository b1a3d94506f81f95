package shrinker

import (
	"context"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/scenarios"
)

// This file makes a plan portable: independent of the machine's speed, and of the text of the service's statements.

// idleTimeouts are tried in order. The first is the longest that a search uses, and leaves the widest margin on a slow machine.
// A shorter one is needed only if one of the service's own timeouts would end the race first.
var idleTimeouts = []time.Duration{time.Second, 300 * time.Millisecond, 100 * time.Millisecond, 30 * time.Millisecond}

// selectPortableVariant returns the first portable variant of example that fails on every replay, or else the variant
// or the example that fails most often. The result has fullReplayCount replays.
func (s Shrinker) selectPortableVariant(ctx context.Context, example *counterexample) *counterexample {
	plans := []scenarios.Plan{example.plan}
	if slices.ContainsFunc(example.plan.ListFaults(), func(f scenarios.Fault) bool { return f.Link == history.Store }) {
		if s.replayCounterexample(ctx, example, 1); len(example.failedReplays) > 0 {
			plans = slices.Insert(plans, 0, s.abbreviateStatements(example.plan, example.getSimplestRun().history))
		}
	}
	var variants []*counterexample
	for _, plan := range plans {
		for _, timeout := range idleTimeouts {
			variant := example.deriveCounterexample(plan.PinIdleTimeouts(timeout))
			isSamePlan := func(other *counterexample) bool { return haveSameSteps(other.plan, variant.plan) }
			if isSamePlan(example) || slices.ContainsFunc(variants, isSamePlan) {
				continue
			}
			s.replayWhileReliable(ctx, variant)
			// A pause that makes its sender time out is another trigger.
			if addsTimeout(variant, example) && timeout != slices.Min(idleTimeouts) {
				continue
			} else if len(variant.failedReplays) == fullReplayCount {
				return variant
			}
			variants = append(variants, variant)
		}
	}
	if len(variants) > 0 {
		variants = []*counterexample{selectMostFailing(variants)}
	}
	for _, candidate := range append(variants, example) {
		if s.replayCounterexample(ctx, candidate, fullReplayCount); candidate.isNearlyReliable() {
			return candidate
		}
	}
	return selectMostFailing(append(variants, example))
}

// addsTimeout reports whether variant fails only with a provider call that has no response, unlike the original run of example.
func addsTimeout(variant, example *counterexample) bool {
	return variant.getSimplestRun().occurrence.Conditions.HasMissingResponse() && !example.originalRun.occurrence.Conditions.HasMissingResponse()
}

// abbreviateStatements returns plan with each statement selected by its verb, table and occurrence in h, which is a run of plan.
func (s Shrinker) abbreviateStatements(plan scenarios.Plan, h *history.History) scenarios.Plan {
	plan = plan.Clone()
	for i, step := range plan.Steps {
		// A fault doesn't count the messages that an earlier fault of its step was injected into.
		isClaimed := map[int]bool{}
		for j := range step.Faults {
			f := &step.Faults[j]
			recordIndex := slices.IndexFunc(h.Faults, func(record history.InjectedFault) bool {
				return record.Step == i+1 && record.Role == history.Store && record.Fault == string(f.Kind) && record.Name == f.Message &&
					len(record.Activations) > 0 && !isClaimed[record.Activations[0].Index]
			})
			if recordIndex < 0 || f.Link != history.Store || f.HasTrait(faults.CoversLink) {
				continue
			}
			messageIndex := h.Faults[recordIndex].Activations[0].Index
			if selector := faults.GetSelector(h.Messages[messageIndex]); f.Message != "" && selector != f.Message {
				f.Message, f.Occurrence = selector, 0
				if count := s.countEarlierMatches(*f, h, messageIndex, isClaimed); count > 0 {
					f.Occurrence = count + 1
				}
			}
			isClaimed[messageIndex] = true
		}
	}
	return plan
}

// countEarlierMatches returns the number of messages that f counts in its step before the message at messageIndex.
func (s Shrinker) countEarlierMatches(f scenarios.Fault, h *history.History, messageIndex int, isClaimed map[int]bool) (count int) {
	selectedMessage := h.Messages[messageIndex]
	for i, m := range h.Messages {
		if m.Step == selectedMessage.Step && m.Start < selectedMessage.Start && !isClaimed[i] &&
			f.SelectsLink(m.Role, m.Link) && s.IsPoll(m.Name) == f.IsPoll && faults.GetSelector(m) == f.Message {
			count++
		}
	}
	return count
}
