package report

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/verdict"
)

// shardViolation is a violation, the shard that has its plan, and the numbers of the shards that found it.
type shardViolation struct {
	verdict.Violation
	shard        shard
	shardNumbers []int
}

// mergeViolations returns the violations that reevaluation confirms, with the smallest plan for each defect,
// and the findings of the shards that none of them shows.
func mergeViolations(shards []shard, directory *outputdir.Directory) (violations []verdict.Violation, withdrawnFindings []verdict.WithdrawnFinding, err error) {
	var candidates, distinctViolations []shardViolation
	for _, s := range shards {
		withdrawnFindings = append(withdrawnFindings, s.Withdrawn...)
		for _, v := range s.Violations {
			// The code of a custom property isn't available here, so its violations are retained without reevaluation.
			if v.History == nil || slices.Contains(s.Scope.CustomProperties, v.Property) || v.ReevaluateHistory() {
				candidates = append(candidates, shardViolation{v, s, []int{s.Scope.Shard}})
			} else {
				withdrawnFindings = append(withdrawnFindings, verdict.WithdrawnFinding{
					Symptom: defect.GetSymptom(v.Finding), Summary: v.Summary, Reason: "Its history doesn't violate the property by the rules of this version.",
				})
			}
		}
	}
	if len(shards) > 1 {
		slices.SortStableFunc(candidates, func(a, b shardViolation) int {
			return cmp.Or(verdict.CompareViolations(a.Violation, b.Violation), cmp.Compare(a.Faults, b.Faults), cmp.Compare(a.Steps, b.Steps))
		})
	}
	for _, candidate := range candidates {
		// Violations that one shard reported separately are never merged.
		i := slices.IndexFunc(distinctViolations, func(mergedViolation shardViolation) bool {
			return !slices.Contains(mergedViolation.shardNumbers, candidate.shardNumbers[0]) && mergedViolation.GetRelation(candidate.Violation) != defect.Unrelated
		})
		if i < 0 {
			distinctViolations = append(distinctViolations, candidate)
			continue
		}
		mergedViolation := &distinctViolations[i]
		mergedViolation.shardNumbers = append(mergedViolation.shardNumbers, candidate.shardNumbers...)
		withdrawnFindings = append(withdrawnFindings, mergedViolation.AddDuplicate(candidate.Violation)...)
	}
	for _, mergedViolation := range distinctViolations {
		if err := mergedViolation.shard.copyPlan(&mergedViolation.Violation, directory); err != nil {
			return nil, nil, err
		}
		violations = append(violations, mergedViolation.Violation)
	}
	return violations, verdict.RemoveReportedFindings(withdrawnFindings, violations), nil
}

// copyPlan copies the plan of v into directory and updates its paths, because a shard's directory is often moved after the
// check.
func (s shard) copyPlan(v *verdict.Violation, directory *outputdir.Directory) error {
	if v.Plan == "" || directory == nil || outputdir.IsSameDirectory(s.Dir, directory.Path) {
		return nil
	}
	fileName := filepath.Base(v.Plan)
	planContent, err := os.ReadFile(filepath.Join(s.Dir, outputdir.PlanDirectory, fileName))
	if errors.Is(err, os.ErrNotExist) {
		// The plan is a saved plan in the target file's directory.
		return nil
	} else if err != nil {
		return err
	}
	if s.Scope.Shards > 1 {
		fileName = fmt.Sprintf("shard-%d-%s", s.Scope.Shard, fileName)
	}
	newPath, err := directory.WriteFileUnique(filepath.Join(outputdir.PlanDirectory, fileName), planContent)
	if err != nil {
		return err
	}
	v.Replay = strings.NewReplacer(process.QuoteWords(v.Plan), process.QuoteWords(newPath), v.Plan, newPath).Replace(v.Replay)
	v.Plan = newPath
	return nil
}
