package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// StoppedCheck holds the results that a resumed check takes from its earlier runs.
type StoppedCheck struct {
	Report *Report
	// PlansByDigest holds the plans that needn't run again. Their IDs are at most LastID.
	PlansByDigest map[string]EarlierPlan
	LastID        int
}

// EarlierPlan identifies the record of a plan that ran before the check was resumed.
type EarlierPlan struct {
	ID           int
	HasViolation bool
}

// ResumeRecorder is like NewRecorder, but starts with the records of the stopped check in directoryPath, which must have the same scope.
// It omits the plans that ended within watchDuration of the stop, whose late effects weren't observed, and the inconclusive plans.
// It leaves the directory unchanged if it fails.
func ResumeRecorder(directoryPath string, scope Scope, acceptedViolations []target.AcceptedViolation, watchDuration time.Duration) (*Recorder, StoppedCheck, error) {
	stoppedCheckPath, isFound := outputdir.FindStoppedCheck(directoryPath)
	if !isFound {
		return nil, StoppedCheck{}, fmt.Errorf("%s has no report of a stopped check; pass that check's --out, or run without --resume", directoryPath)
	}
	directory, err := outputdir.Open(directoryPath)
	if err != nil {
		return nil, StoppedCheck{}, err
	}
	file, err := directory.CreateTempHistoriesFile()
	if err != nil {
		return nil, StoppedCheck{}, errors.Join(err, directory.Close())
	}
	r := newDirectoryRecorder(directory, file, acceptedViolations)
	stoppedCheck, err := r.importStoppedCheck(stoppedCheckPath, scope, watchDuration)
	if err == nil {
		err = directory.RetainStoppedCheck()
	}
	if err == nil {
		err = os.Rename(file.Name(), filepath.Join(directoryPath, outputdir.HistoriesFile))
	}
	if err != nil {
		return nil, StoppedCheck{}, errors.Join(err, os.Remove(file.Name()), r.Close())
	}
	return r, stoppedCheck, nil
}

// checkResumption returns an error unless a check with scope can continue the check of r.
func (r *Report) checkResumption(scope Scope) error {
	switch {
	case r.NextStep == "":
		return fmt.Errorf("the check in %s has finished; run without --resume", r.Dir)
	case r.Scope.Version != scope.Version || r.Scope.TargetDigest == "":
		return fmt.Errorf("the check in %s ran with paytwice %s, and this is %s; run without --resume", r.Dir, r.Scope.Version, scope.Version)
	case r.Scope.TargetDigest != scope.TargetDigest:
		return fmt.Errorf("%s differs from the target file of the check in %s; restore that file, or run without --resume", scope.Target, r.Dir)
	case r.Scope.Selection != scope.Selection:
		return fmt.Errorf("expected the flags of the check in %s, `%s`, got `%s`", r.Dir, r.Scope.Selection, scope.Selection)
	}
	return nil
}

func (r *Recorder) importStoppedCheck(path string, scope Scope, watchDuration time.Duration) (StoppedCheck, error) {
	stoppedShard, err := openShard(path)
	if err == nil {
		err = stoppedShard.checkResumption(scope)
	}
	if err != nil {
		return StoppedCheck{}, err
	}
	// A later record replaces an earlier one with its ID.
	remainingCounts, stopTime := map[int]int{}, history.Time(0)
	if err = stoppedShard.readHistories(func(record verdict.PlanRecord) error {
		if remainingCounts[record.ID]++; record.History != nil && !record.IsEarlier {
			stopTime = max(stopTime, record.History.End)
		}
		return nil
	}); err != nil {
		return StoppedCheck{}, err
	}
	result := StoppedCheck{Report: stoppedShard.Report, PlansByDigest: map[string]EarlierPlan{}}
	err = stoppedShard.readHistories(func(record verdict.PlanRecord) error {
		if remainingCounts[record.ID]--; remainingCounts[record.ID] > 0 || record.History == nil {
			return nil
		}
		evaluation := properties.EvaluateHistory(record.History)
		hasViolation := slices.ContainsFunc(evaluation.Findings, record.IsViolation)
		isWatched := record.IsEarlier || stopTime.Sub(record.History.End) >= watchDuration
		if !hasViolation && (record.PlanDigest == "" || !isWatched || evaluation.HasSignificantFinding()) {
			return nil
		}
		result.LastID++
		record.ID, record.IsEarlier = result.LastID, true
		result.PlansByDigest[record.PlanDigest] = EarlierPlan{record.ID, hasViolation}
		return r.AddRecord(record, evaluation)
	})
	return result, err
}
