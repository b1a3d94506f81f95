package shrinker

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// This file assigns each failure to one result.

// findExplanation returns the result with the strongest relation to o among those with the given acceptance.
func findExplanation(results []*Result, o defect.Occurrence, expected acceptance) (bestResult *Result, bestRelation defect.Relation) {
	for _, r := range results {
		relation := r.Defect.GetRelation(o)
		if expected.knownDefect != nil {
			// The baseline has already attributed o.
			relation = max(relation, defect.Consequence)
		}
		if r.run.acceptance == expected && relation > bestRelation {
			bestResult, bestRelation = r, relation
		}
	}
	return bestResult, bestRelation
}

// addResult appends result, unless its minimal plan shows that it has the defect of an earlier result.
// A property that has a violation gets a second one only with a reliable plan.
func addResult(results []*Result, result *Result) []*Result {
	earlierResult, relation := findExplanation(results, result.run.occurrence, result.run.acceptance)
	if i := slices.IndexFunc(results, func(r *Result) bool {
		return r.run.acceptance == result.run.acceptance && r.Defect.HasProperty(result.Property)
	}); i >= 0 && earlierResult == nil && !result.isReliable {
		earlierResult, relation = results[i], defect.Consequence
	}
	switch {
	case earlierResult == nil:
		return append(results, result)
	case result.isReliable && !earlierResult.isReliable && (relation == defect.SameSymptom || result.run.acceptance.knownDefect != nil):
		*earlierResult, *result = *result, *earlierResult
	case result.isReliable && !earlierResult.isReliable:
		return append(results, result)
	}
	earlierResult.addDuplicate(result, relation)
	return results
}

func (r *Result) addDuplicate(other *Result, relation defect.Relation) {
	r.Defect.AddDefect(other.Defect, relation)
	r.groups = append(r.groups, other.groups...)
}

// attributeGroups adds each group to the result that explains it, and returns the remaining groups.
func attributeGroups(results []*Result, groups []*failureGroup) []*failureGroup {
	// An attribution can add a symptom to a defect, which then explains more groups.
	for previousCount := 0; previousCount != len(groups) && len(groups) > 0; {
		// The staged groups are first. Until they all have a result, a random plan's defect may have none.
		hasStagedGroups := !groups[0].IsRandom
		previousCount = len(groups)
		groups = slices.DeleteFunc(groups, func(g *failureGroup) bool {
			result, relation := findExplanation(results, g.Occurrence, g.acceptance)
			// Another symptom of a flaky result may have a reliable plan, so it gets a round of its own.
			mayBeMoreReliable := result != nil && !result.isReliable && !g.IsRandom && g.Symptom != result.run.occurrence.Symptom && g.acceptance.reason == ""
			if g.IsRandom && hasStagedGroups || mayBeMoreReliable {
				return false
			} else if result != nil {
				result.Defect.AddOccurrence(g.Occurrence, relation)
				result.groups = append(result.groups, g)
			}
			return result != nil
		})
	}
	return groups
}

// acceptIfKnown attributes result to a known defect if its minimal plan needs that defect, or if it has that defect's symptom and
// either never failed again or is a flaky burst. Load can supply a trigger that no history shows, such as a timeout within the service.
func (c *Collector) acceptIfKnown(result *Result) {
	o, hasNeverFailed := result.run.occurrence, result.Replays.Of >= fullReplayCount && result.Replays.Failed == 0
	if result.run.acceptance.reason == "" {
		result.run.acceptance = c.findKnownDefect(o.Symptom, func(known *KnownDefect) bool {
			isBurstTimeout := !result.isReliable && o.Conditions.HasBurst() && slices.ContainsFunc(known.Triggers, defect.Trigger.HasMissingResponse)
			return known.IsKnown(o) || (hasNeverFailed || isBurstTimeout) && known.HasSymptom(o.Symptom)
		})
	}
}

// listShownSymptoms returns the symptoms of r that its own run has.
func (r *Result) listShownSymptoms() []defect.Symptom {
	return slices.DeleteFunc(defect.NewDefect(r.run.occurrence).Symptoms, func(s defect.Symptom) bool { return !slices.Contains(r.Defect.Symptoms, s) })
}

// completeViolation sets the fields that depend on all groups of r, and removes the symptoms that belong to other results.
func (r *Result) completeViolation(results []*Result) {
	r.Defect.Symptoms = slices.DeleteFunc(r.Defect.Symptoms, func(s defect.Symptom) bool {
		hasSymptom := func(g *failureGroup) bool { return g.Symptom == s }
		return s != r.run.occurrence.Symptom && !slices.ContainsFunc(r.groups, hasSymptom) &&
			slices.ContainsFunc(results, func(other *Result) bool { return slices.ContainsFunc(other.groups, hasSymptom) })
	})
	for _, symptom := range r.listShownSymptoms()[1:] {
		r.AddOtherFinding(r.run.findings[slices.IndexFunc(r.run.findings, func(f properties.Finding) bool { return defect.GetSymptom(f) == symptom })])
	}
	if r.Accepted = r.run.acceptance.reason; r.run.acceptance.knownDefect != nil {
		r.Known = r.run.acceptance.knownDefect.GetName()
	}
	r.Hits, r.Seconds = countRuns(r.groups), r.groups[0].timeToFirstFinding.Seconds()
	for _, g := range r.groups {
		r.Seconds = min(r.Seconds, g.timeToFirstFinding.Seconds())
	}
}

// listWithdrawnFindings returns the first finding of each symptom that the run of no result has.
func listWithdrawnFindings(results []*Result) (findings []verdict.WithdrawnFinding) {
	var groups []*failureGroup
	for _, r := range results {
		groups = append(groups, r.groups...)
	}
	slices.SortStableFunc(groups, func(a, b *failureGroup) int { return cmp.Compare(a.timeToFirstFinding, b.timeToFirstFinding) })
	for i, g := range groups {
		isShown := slices.ContainsFunc(results, func(r *Result) bool {
			return r.run.acceptance == g.acceptance && slices.Contains(r.listShownSymptoms(), g.Symptom)
		})
		// A known defect's findings weren't announced.
		if isShown || g.acceptance.knownDefect != nil || slices.ContainsFunc(groups[:i], g.hasSameSymptom) {
			continue
		}
		// A random plan can have several defects, so the reason names the one that is in the most runs with the symptom.
		countExplainedRuns := func(r *Result) int {
			return countRuns(selectGroups(groups, func(other *failureGroup) bool {
				o := other.Occurrence
				o.IsMinimal = true
				return g.hasSameSymptom(other) && (slices.Contains(r.groups, other) || r.Defect.GetRelation(o) != defect.Unrelated)
			}))
		}
		owner := slices.MaxFunc(results, func(a, b *Result) int { return countExplainedRuns(a) - countExplainedRuns(b) })
		finding := verdict.WithdrawFinding(g.firstFinding, owner.Violation)
		if slices.ContainsFunc(results, func(r *Result) bool { return r != owner && countExplainedRuns(r) == countExplainedRuns(owner) }) {
			finding.Reason = "It occurred only with the triggers of several other defects, so it is probably a consequence of one of them."
		}
		findings = append(findings, finding)
	}
	return findings
}

func countRuns(groups []*failureGroup) int {
	isCounted := map[int]bool{}
	for _, g := range groups {
		for _, id := range g.recordIDs {
			isCounted[id] = true
		}
	}
	return len(isCounted)
}
