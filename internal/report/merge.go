package report

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// MergeReports reevaluates the histories saved in inputDirectories, and writes one report to outputDirectory. The inputs are
// either one unsharded check or all shards of a check. outputDirectory may be the directory of an unsharded check, or "" to
// write no files. On failure, an earlier report in outputDirectory is removed, unless it is an input.
func MergeReports(inputDirectories []string, outputDirectory string) (*Report, error) {
	if !slices.ContainsFunc(inputDirectories, func(inputDirectory string) bool { return outputdir.IsSameDirectory(inputDirectory, outputDirectory) }) {
		if err := outputdir.InvalidateReport(outputDirectory); err != nil {
			return nil, err
		}
	}
	shards, err := openShards(inputDirectories, outputDirectory)
	if err != nil {
		return nil, err
	}
	if outputDirectory != "" {
		return mergeIntoDirectory(shards, outputDirectory)
	}
	recorder, err := NewRecorder("", shards[0].Accept)
	if err != nil {
		return nil, err
	}
	return mergeShards(shards, recorder, nil)
}

// mergeIntoDirectory replaces the histories in outputDirectory only after it has read all shards, because outputDirectory
// may be an input.
func mergeIntoDirectory(shards []shard, outputDirectory string) (*Report, error) {
	directory, err := outputdir.Open(outputDirectory)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	tempFile, err := directory.CreateTempHistoriesFile()
	if err != nil {
		return nil, err
	}
	defer os.Remove(tempFile.Name())
	report, err := mergeShards(shards, newFileRecorder(tempFile, shards[0].Accept), directory)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(tempFile.Name(), filepath.Join(outputDirectory, outputdir.HistoriesFile)); err != nil {
		return nil, err
	}
	return report, report.writeFiles(directory)
}

// mergeShards builds one report from shards and closes recorder. It copies the violations' plans to directory if it is non-nil.
func mergeShards(shards []shard, recorder *Recorder, directory *outputdir.Directory) (*Report, error) {
	defer recorder.Close()
	for i, s := range shards {
		if err := s.reevaluateHistories(recorder, i, len(shards)); err != nil {
			return nil, err
		}
	}
	runResult := mergeRunResults(shards)
	var err error
	if runResult.Violations, runResult.Withdrawn, err = mergeViolations(shards, directory); err != nil {
		return nil, err
	}
	return recorder.FinishReport(mergeScopes(shards), runResult)
}

func (s shard) reevaluateHistories(recorder *Recorder, shardIndex, shardCount int) error {
	// The code of custom properties isn't available here, so their saved results are kept.
	customProperties := slices.DeleteFunc(slices.Clone(s.Scope.CustomProperties), func(name string) bool { return s.Properties[name] == verdict.StatusUnchecked })
	executedIDs := map[int]bool{}
	err := s.readHistories(func(record verdict.PlanRecord) error {
		var evaluation properties.Evaluation
		if record.History != nil {
			evaluation = properties.EvaluateHistory(record.History)
			evaluation.TestedProperties = append(evaluation.TestedProperties, customProperties...)
			executedIDs[record.ID] = true
		}
		record.ID = record.ID*shardCount + shardIndex
		return recorder.AddRecord(record, evaluation)
	})
	if err == nil && len(executedIDs) < s.Plans {
		return fmt.Errorf("%s: expected %d plans according to %s, got %d", filepath.Join(s.Dir, outputdir.HistoriesFile), s.Plans, outputdir.ReportFile, len(executedIDs))
	}
	return err
}

func appendUnique[T comparable](elements []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(elements, item) {
			elements = append(elements, item)
		}
	}
	return elements
}

// mergeScopes returns a scope with the fault points that any shard discovered, except those of a nondeterministic message.
func mergeScopes(shards []shard) Scope {
	scope := shards[0].Scope
	scope.Shard, scope.Shards, scope.Stacks, scope.RepresentedCounts = 0, 0, 0, map[verdict.Point]int{}
	// hasRunClass is indexed by a point without its message. One shard has all such points of a store.
	hasRunClass := map[verdict.Point]bool{}
	shardCountByPoint, shardCountByMessage, hasRun := map[verdict.Point]int{}, map[string]int{}, map[verdict.Point]bool{}
	for _, s := range shards {
		scope.Stacks += s.Scope.Stacks
		scope.Unstable = appendUnique(scope.Unstable, s.Scope.Unstable...)
		scope.Notes = appendUnique(scope.Notes, s.Scope.Notes...)
		scope.Limitations = appendUnique(scope.Limitations, s.Scope.Limitations...)
		scope.Gaps = appendUnique(scope.Gaps, s.Scope.Gaps...)
		var messages []string
		for _, p := range s.Sweep.Map {
			if shardCountByPoint[p.Point]++; shardCountByPoint[p.Point] == 1 {
				scope.Points = append(scope.Points, p.Point)
			}
			hasRun[p.Point] = hasRun[p.Point] || p.State != verdict.PointNotRun
			if p.State != verdict.PointNotRun {
				scope.RepresentedCounts[p.Point] = p.RepresentedCount
				hasRunClass[getClass(p.Point)] = hasRunClass[getClass(p.Point)] || p.RepresentedCount > 0
			}
			messages = appendUnique(messages, p.DescribeMessage())
		}
		for _, message := range messages {
			shardCountByMessage[message]++
		}
	}
	// A race within the service explains a point that the responsible shard lacks, if a shard observed that race, or if every
	// shard swept the message, whose points depend on its timing. Any other point that didn't run is a coverage gap.
	scope.Points = slices.DeleteFunc(scope.Points, func(p verdict.Point) bool {
		if !hasRun[p] && shardCountByPoint[p] < len(shards) && hasRunClass[getClass(p)] {
			// The responsible shard saw the statements in another order, and selected other representatives.
			return true
		}
		message := p.DescribeMessage()
		isUnstable := !hasRun[p] && shardCountByPoint[p] < len(shards) && (slices.Contains(scope.Unstable, message) || shardCountByMessage[message] == len(shards))
		if isUnstable {
			scope.Unstable = appendUnique(scope.Unstable, message)
		}
		return isUnstable
	})
	return scope
}

func getClass(p verdict.Point) verdict.Point {
	return verdict.Point{Flow: p.Flow, Link: p.Link, Fault: p.Fault}
}

func mergeRunResults(shards []shard) RunResult {
	var runResult RunResult
	var prefixes []string
	for _, s := range shards {
		runResult.Seconds = max(runResult.Seconds, s.Seconds)
		runResult.Orders += s.Orders
		runResult.NextStep = cmp.Or(runResult.NextStep, s.NextStep)
		runResult.SkippedPlanCount += s.SkippedPlans
		runResult.Notes = appendUnique(runResult.Notes, s.Notes...)
		prefixes = appendUnique(prefixes, s.Prefixes...)
		for _, reason := range s.InconclusiveReasons {
			if reason.Kind == verdict.ReasonRun || slices.Contains(s.Scope.CustomProperties, reason.Property) {
				runResult.InconclusiveReasons = appendUnique(runResult.InconclusiveReasons, reason.Text)
			}
		}
	}
	runResult.Prefix = strings.Join(prefixes, " ")
	return runResult
}
