package shrinker

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// maxCounterexamples is the maximum number of failing plans retained per group, and replayed to select a reliable one.
const maxCounterexamples = 6

// KnownDefect is an entry of a baseline.
type KnownDefect struct {
	defect.Defect
	// Reason must not be empty.
	Reason string
}

// acceptance states why a finding doesn't fail the check. Findings with different acceptances never share a violation.
type acceptance struct {
	reason string
	// knownDefect is nil if reason is that of an `accept:` entry, or empty.
	knownDefect *KnownDefect
}

// failureGroup holds the failing runs that have equivalent occurrences of one symptom.
type failureGroup struct {
	defect.Occurrence
	acceptance acceptance
	// firstFinding is the finding of the group's first run, and timeToFirstFinding counts from the start of the check.
	firstFinding       properties.Finding
	timeToFirstFinding time.Duration
	// recordIDs identify the group's runs.
	recordIDs       []int
	counterexamples []*counterexample
}

// hasSameSymptom reports whether both groups have one symptom and one acceptance.
func (g *failureGroup) hasSameSymptom(other *failureGroup) bool {
	return g.Symptom == other.Symptom && g.acceptance == other.acceptance
}

// canHold reports whether every defect that explains g also explains o. The conditions of random plans rarely repeat,
// so those need only include the group's, which bounds the number of groups.
func (g *failureGroup) canHold(o defect.Occurrence) bool {
	lacksSymptom := slices.ContainsFunc(g.RelatedSymptoms, func(s defect.Symptom) bool { return !slices.Contains(o.RelatedSymptoms, s) })
	return g.Symptom == o.Symptom && g.IsRandom == o.IsRandom && !lacksSymptom &&
		(slices.Equal(g.Conditions, o.Conditions) || o.IsRandom && o.Conditions.IncludesTrigger(g.Conditions))
}

// Collector groups the failing runs of a check by their symptoms and conditions. It is safe for concurrent use.
type Collector struct {
	// AcceptedViolations is the `accept:` list of the target file.
	AcceptedViolations []target.AcceptedViolation
	KnownDefects       []KnownDefect
	// StartTime is the start of the check.
	StartTime time.Time
	// OnNewFinding is called with the first finding of each symptom that no known defect accounts for, and its history.
	OnNewFinding func(properties.Finding, *history.History)

	mu     sync.Mutex
	groups []*failureGroup
}

// AddRun adds a run of plan to the group of each confirmed violation among its findings.
func (c *Collector) AddRun(plan scenarios.Plan, record verdict.PlanRecord, findings []properties.Finding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	findings = slices.DeleteFunc(slices.Clone(findings), func(f properties.Finding) bool { return !record.IsViolation(f) })
	for _, f := range findings {
		run := c.classifyFinding(plan, record.History, f, findings, record.Source == verdict.SourceRandom)
		group := c.findOrAddGroup(run)
		if !slices.Contains(group.recordIDs, record.ID) {
			group.recordIDs = append(group.recordIDs, record.ID)
		}
		if !slices.ContainsFunc(group.counterexamples, func(example *counterexample) bool { return example.originalRun.history == record.History }) {
			group.counterexamples = selectBestCounterexamples(append(group.counterexamples, &counterexample{plan: plan, originalRun: run, recordID: record.ID}))
		}
	}
}

// classifyFinding returns the occurrence and the acceptance of f, which is one of the violating findings of h.
func (c *Collector) classifyFinding(plan scenarios.Plan, h *history.History, f properties.Finding, findings []properties.Finding, isRandom bool) failingRun {
	run := failingRun{history: h, finding: f, findings: findings, occurrence: defect.NewOccurrence(plan, h, f, findings, isRandom)}
	if run.acceptance.reason = verdict.GetAcceptReason(c.AcceptedViolations, f); run.acceptance.reason == "" {
		run.acceptance = c.findKnownDefect(run.occurrence.Symptom, func(known *KnownDefect) bool { return known.IsKnown(run.occurrence) })
	}
	return run
}

// findKnownDefect returns the acceptance of a known defect for which isMatch is true, and prefers one that lists symptom.
func (c *Collector) findKnownDefect(symptom defect.Symptom, isMatch func(*KnownDefect) bool) (result acceptance) {
	for i := range c.KnownDefects {
		if known := &c.KnownDefects[i]; isMatch(known) {
			if result = (acceptance{known.Reason, known}); known.HasSymptom(symptom) {
				break
			}
		}
	}
	return result
}

// findOrAddGroup returns the group of run. The caller must hold mu.
func (c *Collector) findOrAddGroup(run failingRun) *failureGroup {
	if i := slices.IndexFunc(c.groups, func(g *failureGroup) bool { return g.acceptance == run.acceptance && g.canHold(run.occurrence) }); i >= 0 {
		return c.groups[i]
	}
	group := &failureGroup{Occurrence: run.occurrence, acceptance: run.acceptance, firstFinding: run.finding, timeToFirstFinding: time.Since(c.StartTime)}
	if run.acceptance.knownDefect == nil && !slices.ContainsFunc(c.groups, group.hasSameSymptom) {
		c.OnNewFinding(run.finding, run.history)
	}
	c.groups = append(c.groups, group)
	return group
}

// IsConfirmed reports whether the symptom of f has been added, so that the verdict no longer depends on f.
// The symptom of a known defect confirms nothing, because it fails the check under another trigger.
func (c *Collector) IsConfirmed(f properties.Finding) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.groups, func(g *failureGroup) bool {
		return g.Symptom == defect.GetSymptom(f) && g.acceptance.knownDefect == nil
	})
}

// CountFailures returns the number of failing runs, summed over the groups that aren't accepted.
func (c *Collector) CountFailures() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, group := range c.groups {
		if group.acceptance.reason == "" {
			count += len(group.recordIDs)
		}
	}
	return count
}

// HasViolation reports whether any run has violated property, other than through a known defect.
func (c *Collector) HasViolation(property string) bool {
	return slices.ContainsFunc(c.listGroups(), func(g *failureGroup) bool { return g.Property == property && g.acceptance.knownDefect == nil })
}

// listGroups returns the groups of staged plans before those of random plans, and each by severity.
func (c *Collector) listGroups() []*failureGroup {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(c.groups), func(a, b *failureGroup) int {
		return cmp.Or(compareBools(a.IsRandom, b.IsRandom), defect.CompareSeverity(a.Symptom, b.Symptom))
	})
}

// IsEmpty reports whether no run has had a violation, accepted or not.
func (c *Collector) IsEmpty() bool { return len(c.listGroups()) == 0 }

// compareBools orders false before true.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
