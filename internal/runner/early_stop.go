package runner

import (
	"errors"
	"fmt"

	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/scheduler"
)

// recordEarlyStop records that err ended the check at the stage that progress describes, and what to do next.
func (c *checkRun) recordEarlyStop(err error, progress string) {
	c.addReason("%v %s", err, progress)
	switch {
	case errors.Is(err, scheduler.ErrServiceUnresponsive):
		c.runResult.NextStep = "Find out why that plan blocks the service, such as by a lock or a pooled connection that is never released, and run the check again."
	case errors.Is(err, errInterrupted):
		c.runResult.NextStep = "To finish it, " + c.describeResumption("")
	case errors.Is(err, client.ErrRequestLimit):
		c.runResult.NextStep = c.describeUnlimitedCheck("max-requests", "a higher Options.MaxRequests")
	default:
		c.runResult.NextStep = c.describeUnlimitedCheck("budget", "a longer `go test -timeout`, or Options.Budget if that is set")
	}
}

// describeUnlimitedCheck returns the command of this check without flagName. A check of the Go API has none, and needs apiChange.
func (c *checkRun) describeUnlimitedCheck(flagName, apiChange string) string {
	if c.options.BuildCheckCommand == nil {
		return "Run the check with " + apiChange + "."
	}
	return fmt.Sprintf("Raise `--%s`, or %s", flagName, c.describeResumption(flagName))
}

// describeResumption returns the instruction to continue this check without flagName, which may be "".
func (c *checkRun) describeResumption(flagName string) string {
	if c.options.BuildCheckCommand == nil {
		return "run the check again."
	}
	return fmt.Sprintf("continue with `%s --resume`", c.options.BuildCheckCommand(c.options.TargetName, flagName))
}

func describeProgress(coverage scheduler.Coverage) string {
	if coverage.RemainingCount == 0 {
		return fmt.Sprintf("after the last of %d plans, during the final wait for late effects", coverage.RunCount)
	}
	return fmt.Sprintf("after %d plans, with %d still to run", coverage.RunCount, coverage.RemainingCount)
}
