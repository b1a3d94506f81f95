package runner

import (
	"fmt"

	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/internal/shrinker"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// openRecorder locks the output directory. A resumed check keeps the results in it.
func (c *checkRun) openRecorder() (err error) {
	directory, t := c.options.OutputDirectory, c.target
	if !c.options.Resumes {
		c.recorder, err = report.NewRecorder(directory, t.AcceptedViolations)
		return err
	}
	watchDuration := scheduler.GetWatchDuration(t.Service.SettleTimeout, len(t.Providers))
	if c.recorder, c.stoppedCheck, err = report.ResumeRecorder(directory, c.scope, t.AcceptedViolations, watchDuration); err != nil {
		return fmt.Errorf("--resume: %w", err)
	}
	c.options.Progress.PrintLine(fmt.Sprintf("Resuming with the results of %d plans", c.stoppedCheck.LastID))
	return nil
}

// reuseEarlierResult reports whether an earlier run has the result of plan, and adds that result to failures if it has a violation.
func (c *checkRun) reuseEarlierResult(plan scenarios.Plan, failures *shrinker.Collector) bool {
	if !c.options.Resumes {
		return false
	}
	earlierPlan, isFound := c.stoppedCheck.PlansByDigest[plan.ComputeDigest()]
	if !earlierPlan.HasViolation {
		return isFound
	}
	record, err := c.recorder.LoadRecord(earlierPlan.ID)
	if err == nil {
		failures.AddRun(plan, record, properties.EvaluateHistory(record.History).Findings)
	}
	return err == nil
}

// addEarlierResults adds to the report what the earlier runs observed outside their histories, and states that their results may be outdated.
func (c *checkRun) addEarlierResults() {
	if !c.options.Resumes {
		return
	}
	earlierReport := c.stoppedCheck.Report
	c.runResult.Orders += earlierReport.Orders
	for _, prefix := range earlierReport.Prefixes {
		c.runResult.Prefix += " " + prefix
	}
	for _, gap := range earlierReport.Scope.Gaps {
		// Any plan may be the only one that reveals these gaps.
		if gap.Kind == target.GapStub || gap.Kind == target.GapUnknownRoute {
			c.addGap(gap)
		}
	}
	if c.stoppedCheck.LastID > 0 {
		c.addLimitation("Any change to the service since an earlier run, from which the results of %d plans were taken. report.json marks their fault points as `earlier`.", c.stoppedCheck.LastID)
	}
}
