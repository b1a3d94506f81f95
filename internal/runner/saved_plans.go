package runner

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/safety"
	"github.com/paytwice/paytwice/internal/shrinker"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/scenarios"
)

// globEscaper escapes the glob metacharacters in a path.
var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// loadSavedPlans returns the saved plans in options and those in the `failures` directory next to the target file.
func loadSavedPlans(t *target.Target, options Options) ([]scenarios.Plan, error) {
	plans := slices.Clone(options.SavedPlans)
	if !filepath.IsAbs(t.Source) {
		return plans, nil
	}
	paths, err := filepath.Glob(filepath.Join(globEscaper.Replace(t.WorkingDirectory), "failures", "*.y*ml"))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		plan, err := scenarios.LoadPlan(path)
		if err != nil {
			return nil, err
		}
		// Several target files may share a directory.
		if plan.Target == "" || filepath.Base(plan.Target) == filepath.Base(t.Source) {
			plan.Name = filepath.Join("failures", filepath.Base(path))
			plans = append(plans, plan)
		}
	}
	return plans, nil
}

// selectSavedPlans returns the saved plans that can run, and records each other plan as a gap or, if a flag excludes it, a limitation.
// A plan that doesn't match the service is an error, unless the check is restricted to some operations.
func (c *checkRun) selectSavedPlans(profile *scenarios.ServiceProfile) (plans []scenarios.Plan, err error) {
	excludedCount := 0
	for _, savedPlan := range c.options.SavedPlans {
		plan, err := profile.ResolvePlan(savedPlan)
		switch {
		case err != nil && len(c.options.OperationNames) == 0:
			return nil, fmt.Errorf("%s: %w", plan.Name, err)
		case err != nil, slices.ContainsFunc(plan.ListFaults(), func(f scenarios.Fault) bool { return c.options.excludesFamily(f.GetFamily()) }):
			excludedCount++
		case profile.AllowsPlan(plan):
			plans = append(plans, plan)
		default:
			c.addGap(newGap(target.GapSavedPlan, plan.Name, fmt.Sprintf("the saved plan %s didn't run, because the target doesn't allow one of its faults", plan.Name),
				"Restore the link, the `service.run` or the `service.instances` that the fault requires, or delete the plan."))
		}
	}
	if excludedCount > 0 {
		c.addLimitation("%d of the saved plans, which `--only` or `--faults` excludes.", excludedCount)
	}
	return plans, nil
}

// saveGeneratedTarget writes a target that has no file of its own to the output directory, so that saved plans can refer to it.
func (c *checkRun) saveGeneratedTarget() (err error) {
	t := c.target
	if !t.IsGenerated || c.options.OutputDirectory == "" {
		return nil
	}
	if err := safety.CheckTarget(t, c.options.AllowHosts); err != nil {
		return err
	}
	content, variables := credentials.ExportFile(t.Content)
	if c.options.TargetName, err = c.recorder.SaveFile(outputdir.CurlFile, content); err != nil {
		return err
	}
	var variableNames []string
	for _, variable := range variables {
		variableNames = append(variableNames, variable.Name)
	}
	if c.variableNames = slices.Concat(c.variableNames, variableNames); len(variableNames) > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("%s holds no credential. To replay a plan, set %s.", c.options.TargetName, strings.Join(variableNames, ", ")))
	}
	return nil
}

// saveViolations adds the violations to the report, and writes their plans to OutputDirectory if it is set.
func (c *checkRun) saveViolations(results []*shrinker.Result) (err error) {
	countByProperty := map[string]int{}
	for _, result := range results {
		if countByProperty[result.Property]++; c.options.OutputDirectory != "" {
			err = cmp.Or(err, c.savePlan(result, countByProperty[result.Property]))
		}
		c.runResult.Violations = append(c.runResult.Violations, result.Violation)
	}
	return err
}

// savePlan writes the minimal plan of result, and sets its path and replay command.
func (c *checkRun) savePlan(result *shrinker.Result, sequenceNumber int) error {
	result.MinimalPlan.Name, result.MinimalPlan.Target = result.Property, c.options.TargetName
	text, err := result.MinimalPlan.EncodeYAML()
	if err != nil {
		return err
	}
	relativePath := filepath.Join(outputdir.PlanDirectory, fmt.Sprintf("%s-%d.yaml", result.Property, sequenceNumber))
	if result.Plan, err = c.recorder.SaveFile(relativePath, text); err != nil {
		return err
	}
	result.Replay, result.Variables = "paytwice replay "+process.QuoteWords(result.Plan), slices.Compact(slices.Sorted(slices.Values(c.variableNames)))
	if c.options.BuildReplayCommand != nil {
		result.Replay = c.options.BuildReplayCommand(result.Plan)
	}
	return nil
}
