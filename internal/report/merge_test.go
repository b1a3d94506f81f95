package report

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// splitIntoShards distributes the plans round-robin over three shards, each of which numbers them from 0.
func (c *checkFixture) splitIntoShards() []*checkFixture {
	var shards []*checkFixture
	for i := range 3 {
		s := &checkFixture{scope: c.scope, runResult: RunResult{Seconds: float64(i), Orders: 1}}
		s.scope.Shard, s.scope.Shards, s.scope.Points = i+1, 3, slices.Clone(c.scope.Points)
		for _, record := range c.records {
			if record.ID%3 == i {
				record.ID /= 3
				s.records = append(s.records, record)
			}
		}
		shards = append(shards, s)
	}
	return shards
}

func saveShards(t *testing.T, shards []*checkFixture) (directories []string) {
	for _, s := range shards {
		directories = append(directories, s.saveReport(t))
	}
	return directories
}

func TestMergedShardsEqualTheUnshardedCheck(t *testing.T) {
	unfiredCheck := newPassingCheck(12)
	unfiredCheck.records[4].HasFired = false
	for _, c := range []*checkFixture{newPassingCheck(12), newFailingCheck(buildDoubleCapture()), unfiredCheck} {
		expected := c.buildReport(t, "")
		shards := c.splitIntoShards()
		shards[1].runResult.Violations = c.runResult.Violations
		assert.Equal(t, 4, shards[0].buildReport(t, "").Sweep.Points)

		directories := saveShards(t, shards)
		slices.Reverse(directories)
		actual, err := MergeReports(directories, t.TempDir())
		require.NoError(t, err)
		assert.Equal(t, expected.Verdict, actual.Verdict)
		assert.Equal(t, expected.Sweep, actual.Sweep)
		assert.Equal(t, expected.Properties, actual.Properties)
		assert.Equal(t, expected.OutcomeCounts, actual.OutcomeCounts)
		assert.Equal(t, expected.Checklist, actual.Checklist)
		assert.Equal(t, expected.Violations, actual.Violations)
	}
}

func TestMergeRequiresEveryPointThatAnyShardDiscovered(t *testing.T) {
	extraPoint := verdict.Point{Flow: "pay", Link: history.Store, Message: "SELECT b", Occurrence: 1, Fault: "drop"}
	for _, testCase := range []struct {
		name               string
		changeShards       func([]*checkFixture)
		expectedVerdict    verdict.Verdict
		expectedPointCount int
	}{
		{"no shard ran it", func([]*checkFixture) {}, verdict.Inconclusive, 7},
		{"its shard ran it", func(shards []*checkFixture) {
			shards[0].records = append(shards[0].records, verdict.PlanRecord{ID: 9, History: buildRecoveredHistory(), Point: &extraPoint, HasFired: true})
		}, verdict.Pass, 7},
		{"another shard observed a race at its message", func(shards []*checkFixture) { shards[1].scope.Unstable = []string{"pay: store SELECT b"} }, verdict.Pass, 6},
		{"its shard selected another representative", func(shards []*checkFixture) {
			representative := extraPoint
			representative.Message = "SELECT c"
			shards[1].scope.Points, shards[1].scope.RepresentedCounts = append(shards[1].scope.Points, representative), map[verdict.Point]int{representative: 1}
			shards[1].records = append(shards[1].records, verdict.PlanRecord{ID: 9, History: buildRecoveredHistory(), Point: &representative, HasFired: true})
		}, verdict.Pass, 7},
		{"every shard swept its message", func(shards []*checkFixture) {
			shards[0].scope.Points[6] = shards[0].scope.Points[0]
			shards[0].scope.Points[6].Fault = "hang-up"
		}, verdict.Pass, 6},
	} {
		shards := newPassingCheck(6).splitIntoShards()
		shards[0].scope.Points = append(shards[0].scope.Points, extraPoint)
		testCase.changeShards(shards)
		mergedReport, err := MergeReports(saveShards(t, shards), "")
		require.NoError(t, err)
		assert.Equal(t, testCase.expectedVerdict, mergedReport.Verdict, testCase.name)
		assert.Equal(t, testCase.expectedPointCount, mergedReport.Sweep.Points, testCase.name)
	}
}

func TestMergeWithAStoppedShardIsInconclusive(t *testing.T) {
	for expectedText, stopShard := range map[string]func(*checkFixture){
		"1 fault point never ran": func(s *checkFixture) { s.records = s.records[:1] },
		"skipped 40 of its plans": func(s *checkFixture) { s.runResult.SkippedPlanCount = 40 },
	} {
		shards := newPassingCheck(6).splitIntoShards()
		stopShard(shards[1])
		shards[1].runResult.Violations = []verdict.Violation{{Finding: properties.Finding{Property: properties.BooksAgree}, History: buildRecoveredHistory()}}
		mergedReport, err := MergeReports(saveShards(t, shards), "")
		require.NoError(t, err)
		require.Equal(t, verdict.Inconclusive, mergedReport.Verdict)
		assert.Contains(t, mergedReport.InconclusiveReasons[0].Text, expectedText)
	}
}

func TestMergeKeepsTheGapsOfEachShardAndTheirAcceptance(t *testing.T) {
	shards := newPassingCheck(6).splitIntoShards()
	shards[2].scope.Gaps = []verdict.Gap{storeGap}
	mergedReport, err := MergeReports(saveShards(t, shards), "")
	require.NoError(t, err)
	assert.Equal(t, verdict.Inconclusive, mergedReport.Verdict)

	for _, s := range shards {
		s.scope.AcceptedGaps = acceptedStoreGaps
	}
	mergedReport, err = MergeReports(saveShards(t, shards), "")
	require.NoError(t, err)
	assert.Equal(t, verdict.Pass, mergedReport.Verdict)
	assert.Len(t, mergedReport.Gaps, 1)
}

func TestMergeDeduplicatesViolationsWithTheSameCause(t *testing.T) {
	shards := newPassingCheck(6).splitIntoShards()
	longViolation, shortViolation := newViolation(buildDoubleCapture()), newViolation(buildDoubleCapture())
	longViolation.Steps = 5
	shards[0].runResult.Violations = []verdict.Violation{longViolation}
	shards[1].runResult.Violations = []verdict.Violation{shortViolation}
	shards[2].runResult.Violations = []verdict.Violation{newViolation(historytest.BuildRace().History)}
	directories := saveShards(t, shards)
	require.NoError(t, os.Mkdir(filepath.Join(directories[1], "failures"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(directories[1], "failures", filepath.Base(shortViolation.Plan)), []byte("the plan"), 0o644))

	mergedReport, err := MergeReports(directories, t.TempDir())
	require.NoError(t, err)
	require.Len(t, mergedReport.Violations, 2)
	v := mergedReport.Violations[0]
	assert.Equal(t, []int{2, 2}, []int{v.Steps, v.Hits})
	assert.Equal(t, "the plan", readFile(t, v.Plan))
	assert.Equal(t, "paytwice replay "+process.QuoteWords(v.Plan), v.Replay)
}

func TestMergeReevaluatesHistories(t *testing.T) {
	directory := t.TempDir()
	c := newPassingCheck(1)
	recorder, err := NewRecorder(directory, nil)
	require.NoError(t, err)
	require.NoError(t, recorder.AddRecord(verdict.PlanRecord{History: buildDoubleCapture()}, properties.Evaluation{TestedProperties: properties.ListNames()}))
	obsoleteViolation := verdict.Violation{Finding: properties.Finding{Property: properties.BooksAgree}, History: buildRecoveredHistory()}
	_, err = recorder.FinishReport(c.scope, RunResult{Violations: []verdict.Violation{obsoleteViolation}})
	require.NoError(t, err)

	r, err := MergeReports([]string{directory}, "")
	require.NoError(t, err)
	assert.Equal(t, verdict.StatusViolated, r.Properties[properties.NoDoubleCapture])
	assert.Equal(t, verdict.StatusHeld, r.Properties[properties.BooksAgree])
}

func TestCheckThatStoppedAtAnObsoleteViolationIsInconclusive(t *testing.T) {
	for planCount, expectedVerdict := range map[int]verdict.Verdict{2: verdict.Inconclusive, 8: verdict.Pass} {
		c := newPassingCheck(8)
		c.records = c.records[:planCount]
		c.runResult.Violations = []verdict.Violation{{Finding: properties.Finding{Property: properties.BooksAgree}, History: buildRecoveredHistory()}}
		r, err := MergeReports([]string{c.saveReport(t)}, "")
		require.NoError(t, err)
		assert.Equal(t, expectedVerdict, r.Verdict)
	}
}

func TestMergeRejectsInvalidShards(t *testing.T) {
	rewriteFile := func(t *testing.T, path string, applyChange func(string) string) {
		require.NoError(t, os.WriteFile(path, []byte(applyChange(readFile(t, path))), 0o644))
	}
	changeThirdShard := func(applyChange func(*checkFixture)) func(*testing.T, []string) []string {
		return func(t *testing.T, directories []string) []string {
			c := newPassingCheck(6).splitIntoShards()[2]
			applyChange(c)
			c.buildReport(t, directories[2])
			return directories
		}
	}
	changeShardFile := func(name string, applyChange func(string) string) func(*testing.T, []string) []string {
		return func(t *testing.T, directories []string) []string {
			rewriteFile(t, filepath.Join(directories[2], name), applyChange)
			return directories
		}
	}
	for expectedError, corruptShards := range map[string]func(*testing.T, []string) []string{
		"missing shard 2/3":         func(_ *testing.T, paths []string) []string { return []string{paths[0], paths[2]} },
		"missing shard 2/3 and 3/3": func(_ *testing.T, paths []string) []string { return paths[:1] },
		"are both shard 1/3":        func(_ *testing.T, paths []string) []string { return append(paths, paths[0]) },
		"has no report.json":        func(t *testing.T, paths []string) []string { return append(paths, t.TempDir()) },
		"are both unsharded checks": func(t *testing.T, _ []string) []string {
			return saveShards(t, []*checkFixture{newPassingCheck(1), newPassingCheck(1)})
		},
		`seed "7" differs from "8"`:                        changeThirdShard(func(c *checkFixture) { c.scope.Seed = 8 }),
		`differs from "other.yaml"`:                        changeThirdShard(func(c *checkFixture) { c.scope.Target = "other.yaml" }),
		`shard count "3"`:                                  changeThirdShard(func(c *checkFixture) { c.scope.Shards = 4 }),
		"line 1: unsupported history format 2":             changeThirdShard(func(c *checkFixture) { c.records[0].History.Format = 2 }),
		"unsupported report format 2":                      changeShardFile(outputdir.ReportFile, func(content string) string { return strings.Replace(content, `"format": 1`, `"format": 2`, 1) }),
		"unexpected EOF":                                   changeShardFile(outputdir.HistoriesFile, func(content string) string { return content[:len(content)-30] }),
		"expected 2 plans according to report.json, got 0": changeShardFile(outputdir.HistoriesFile, func(string) string { return "" }),
	} {
		t.Run(expectedError, func(t *testing.T) {
			outputDirectory := newPassingCheck(1).saveReport(t)
			_, err := MergeReports(corruptShards(t, saveShards(t, newPassingCheck(6).splitIntoShards())), outputDirectory)
			assert.ErrorContains(t, err, expectedError)
			assert.NoFileExists(t, filepath.Join(outputDirectory, outputdir.ReportFile))
		})
	}

	directories := saveShards(t, newPassingCheck(6).splitIntoShards())
	_, err := MergeReports(directories, directories[1])
	assert.ErrorContains(t, err, "would overwrite the shard")

	h := buildRecoveredHistory()
	h.Attempts[0].Operation = 5
	assert.ErrorContains(t, prepareSavedHistory(h), "index out of range")
	h = buildRecoveredHistory()
	h.Leaks = []history.Leak{{Order: 5}}
	assert.ErrorContains(t, prepareSavedHistory(h), "index out of range")
}

func TestMergeRedactsCardDataThatAnEarlierVersionSaved(t *testing.T) {
	const savedDirectory, cardNumber = "../outputdir/testdata/no-manifest", "4242424242424242"
	require.Contains(t, readFile(t, savedDirectory, outputdir.ReportFile), cardNumber)
	outputDirectory := t.TempDir()
	mergedReport, err := MergeReports([]string{savedDirectory}, outputDirectory)
	require.NoError(t, err)
	assert.Equal(t, verdict.StatusViolated, mergedReport.Properties[properties.NoDoubleCapture])
	for _, name := range []string{outputdir.ReportFile, outputdir.PageFile} {
		assert.NotContains(t, readFile(t, outputDirectory, name), cardNumber)
	}
}
