package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/paytwice/paytwice/internal/baseline"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/shrinker"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// defaultKnownReason stands in for an entry's empty reason.
const defaultKnownReason = "listed in " + baseline.FileName

// loadBaseline reads the baseline beside the target file. A target without a file has none.
func (c *checkRun) loadBaseline() (err error) {
	switch hasFile := filepath.IsAbs(c.target.Source); {
	case !hasFile && c.options.UpdatesBaseline:
		return errors.New("--update-baseline needs a target file, beside which it writes " + baseline.FileName)
	case !hasFile:
		c.baseline = &baseline.File{}
		return nil
	}
	c.baseline, err = baseline.LoadFile(c.target.Source)
	return err
}

func (c *checkRun) getSearch() baseline.Search {
	return baseline.Search{Profile: c.options.Profile, RandomPlans: baseline.RandomPlans{Seed: c.options.Seed, Count: c.options.getRandomPlanCount(c.target)}}
}

// listKnownDefects returns the baseline's defects, and adds to the scope those whose fix this check would show.
func (c *checkRun) listKnownDefects() (knownDefects []shrinker.KnownDefect) {
	c.scope.IsRestricted = len(c.options.OperationNames) > 0 || len(c.options.FaultFamilies) > 0
	for _, entry := range c.baseline.Entries {
		known := shrinker.KnownDefect{Defect: entry.GetDefect(), Reason: cmp.Or(entry.Reason, defaultKnownReason)}
		knownDefects = append(knownDefects, known)
		// `accept:` takes precedence, so such a defect is never attributed to its entry.
		isMuted := verdict.GetAcceptReason(c.target.AcceptedViolations, properties.Finding{Property: entry.Property, Operation: entry.Operation}) != ""
		// The command has none of the properties that a Go test supplies.
		isChecked := slices.Contains(append(properties.ListNames(), c.scope.CustomProperties...), entry.Property)
		if isChecked && !isMuted && entry.IsTestedBy(c.getSearch()) {
			c.scope.Baseline = append(c.scope.Baseline, verdict.BaselineEntry{Name: known.GetName(), Reason: entry.Reason})
		}
	}
	if len(knownDefects) > 0 && !c.options.UpdatesBaseline && c.options.Handler == nil {
		c.scope.UpdateCommand = c.options.formatUpdateCommand()
	}
	return knownDefects
}

// addBaselineEntries makes each result that would fail the check a known defect, unless getStopError returns an error.
func (c *checkRun) addBaselineEntries(ctx context.Context, planShrinker shrinker.Shrinker, results []*shrinker.Result, getStopError func() error) {
	results = slices.DeleteFunc(slices.Clone(results), func(r *shrinker.Result) bool { return r.Accepted != "" })
	for _, result := range results {
		planShrinker.VerifyTriggers(ctx, result)
	}
	if ctx.Err() != nil || getStopError() != nil {
		return
	}
	for _, result := range results {
		// The conditions of a plan that wasn't replayed may lack the real trigger.
		if result.Replays.Of > 0 {
			result.Accepted, result.Known = defaultKnownReason, result.Defect.GetName()
			c.newBaselineEntries = append(c.newBaselineEntries, baseline.NewEntry(result.Defect, c.target.GetRedactor().RedactText(result.Summary), c.getSearch()))
		}
	}
}

// writeBaseline adds the new entries to the baseline, and removes those that r reports as fixed.
func (c *checkRun) writeBaseline(r *report.Report) error {
	keptEntries := slices.DeleteFunc(slices.Clone(c.baseline.Entries), func(entry baseline.Entry) bool {
		return slices.ContainsFunc(r.Fixed, func(fixed verdict.BaselineEntry) bool { return fixed.Name == entry.GetDefect().GetName() })
	})
	if err := c.baseline.WriteEntries(append(keptEntries, c.newBaselineEntries...)); err != nil {
		return fmt.Errorf("write the baseline: %w", err)
	}
	c.options.Progress.PrintLine(fmt.Sprintf("Wrote %s: %d added, %d removed, %d kept", c.baseline.Path,
		len(c.newBaselineEntries), len(c.baseline.Entries)-len(keptEntries), len(keptEntries)))
	return nil
}
