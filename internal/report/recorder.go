package report

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// RunResult holds the results that are available only when a check ends.
type RunResult struct {
	Seconds    float64
	Violations []verdict.Violation
	Withdrawn  []verdict.WithdrawnFinding
	// InconclusiveReasons make a check without a violation inconclusive, for example an exhausted budget or an unattributed effect.
	InconclusiveReasons []string
	SkippedPlanCount    int
	Notes               []string
	// NextStep is set if a limit, a signal or an unresponsive service stopped the check.
	NextStep string
	// Orders is the number of orders created on the service. Their references all start with Prefix.
	Orders int
	Prefix string
}

// Recorder saves the plans of one check as they complete, and builds its report. It is safe for concurrent use.
type Recorder struct {
	// directory is nil if the check writes no files.
	directory          *outputdir.Directory
	acceptedViolations []target.AcceptedViolation
	archive            *archive
	closeFiles         func() error

	mu         sync.Mutex
	digestByID map[int]*digest
}

// NewRecorder locks the output directory until Close, and removes an earlier check's verdict from it.
// If directoryPath is "", it writes no persistent files.
func NewRecorder(directoryPath string, acceptedViolations []target.AcceptedViolation) (*Recorder, error) {
	if directoryPath == "" {
		file, err := os.CreateTemp("", "paytwice-histories-")
		if err != nil {
			return nil, err
		}
		// The kernel frees an unlinked file even if the process is killed.
		return newFileRecorder(file, acceptedViolations), os.Remove(file.Name())
	}
	directory, err := outputdir.Open(directoryPath)
	if err != nil {
		return nil, err
	}
	var file *os.File
	if err = errors.Join(directory.RemoveVerdict(), directory.RemoveStoppedCheck()); err == nil {
		file, err = directory.CreateHistoriesFile()
	}
	if err != nil {
		return nil, errors.Join(err, directory.Close())
	}
	return newDirectoryRecorder(directory, file, acceptedViolations), nil
}

// newDirectoryRecorder returns a recorder that owns directory, and file within it.
func newDirectoryRecorder(directory *outputdir.Directory, file *os.File, acceptedViolations []target.AcceptedViolation) *Recorder {
	r := newFileRecorder(file, acceptedViolations)
	r.directory, r.closeFiles = directory, sync.OnceValue(func() error { return errors.Join(file.Close(), directory.Close()) })
	return r
}

// newFileRecorder returns a recorder that writes only the histories, to file.
func newFileRecorder(file *os.File, acceptedViolations []target.AcceptedViolation) *Recorder {
	return &Recorder{acceptedViolations: acceptedViolations, archive: newArchive(file), closeFiles: sync.OnceValue(file.Close), digestByID: map[int]*digest{}}
}

// SaveFile writes a plan or a target file to the output directory, which must not be "", and returns its path.
// It appends a numeric suffix to name if a user-owned file has that name.
func (r *Recorder) SaveFile(name string, data []byte) (path string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.directory.WriteFileUnique(name, data)
}

// AddRecord appends record to the histories file. Only its digest is retained in memory.
func (r *Recorder) AddRecord(record verdict.PlanRecord, evaluation properties.Evaluation) error {
	d := newDigest(record, evaluation, r.acceptedViolations)
	var err error
	if d.location, err = r.archive.appendRecord(record); err != nil {
		return fmt.Errorf("save a history: %w", err)
	}
	d.summary.HistorySize = d.location.length
	r.mu.Lock()
	defer r.mu.Unlock()
	r.digestByID[record.ID] = d
	return nil
}

// LoadRecord reads the record with the given ID from the histories file.
func (r *Recorder) LoadRecord(id int) (verdict.PlanRecord, error) {
	r.mu.Lock()
	d := r.digestByID[id]
	r.mu.Unlock()
	record, err := r.archive.readRecord(d.location)
	if err != nil {
		return record, fmt.Errorf("read history %d: %w", id, err)
	}
	return record, nil
}

// FinishReport builds the report, writes its files and closes the recorder.
func (r *Recorder) FinishReport(scope Scope, runResult RunResult) (*Report, error) {
	r.mu.Lock()
	digests := slices.SortedFunc(maps.Values(r.digestByID), func(a, b *digest) int { return a.id - b.id })
	r.mu.Unlock()

	report, err := r.buildReport(digests, scope, runResult)
	if err == nil && r.directory != nil {
		if err = report.writeFiles(r.directory); err != nil {
			err = errors.Join(err, r.directory.RemoveVerdict())
		} else {
			err = r.directory.RemoveStoppedCheck()
		}
	}
	if err = errors.Join(err, r.Close()); err != nil {
		return nil, err
	}
	return report, nil
}

// Close releases the files of a check that ends without a report. It is idempotent, and FinishReport calls it.
func (r *Recorder) Close() error { return r.closeFiles() }
