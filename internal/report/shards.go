package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/verdict"
)

// shard is a saved report. An unsharded check is treated as a single shard.
type shard struct{ *Report }

func openShard(directory string) (shard, error) {
	path := filepath.Join(directory, outputdir.ReportFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return shard{}, fmt.Errorf("%s has no %s: expected the --out directory of a completed check", directory, outputdir.ReportFile)
	} else if err != nil {
		return shard{}, err
	}
	// Another format may fail to decode, so the format number takes precedence over the decoding error.
	r := &Report{Dir: directory}
	err = json.Unmarshal(data, r)
	if r.Format != Format && (err == nil || r.Format != 0) {
		err = fmt.Errorf("unsupported report format %d, expected %d", r.Format, Format)
	}
	for _, v := range r.Violations {
		if err == nil && v.History != nil {
			err = prepareSavedHistory(v.History)
		}
	}
	if err != nil {
		return shard{}, fmt.Errorf("%s: %w", path, err)
	}
	return shard{r}, nil
}

// readHistories calls visitRecord for each record of the shard, after prepareSavedHistory.
func (s shard) readHistories(visitRecord func(verdict.PlanRecord) error) error {
	path := filepath.Join(s.Dir, outputdir.HistoriesFile)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err = readRecords(file, func(record verdict.PlanRecord) error {
		if record.History != nil {
			if err := prepareSavedHistory(record.History); err != nil {
				return err
			}
		}
		return visitRecord(record)
	}); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// openShards fails unless inputDirectories contains every shard of one check exactly once.
func openShards(inputDirectories []string, outputDirectory string) ([]shard, error) {
	if len(inputDirectories) == 0 {
		return nil, errors.New("expected at least one input directory")
	}
	var shards []shard
	for _, directory := range inputDirectories {
		s, err := openShard(directory)
		if err != nil {
			return nil, err
		}
		if len(inputDirectories) > 1 && outputdir.IsSameDirectory(directory, outputDirectory) {
			return nil, fmt.Errorf("the merged report would overwrite the shard in %s: choose another --out", directory)
		}
		for _, previousShard := range shards {
			if err := s.checkCompatibility(previousShard); err != nil {
				return nil, err
			}
		}
		shards = append(shards, s)
	}
	slices.SortFunc(shards, func(a, b shard) int { return a.Scope.Shard - b.Scope.Shard })

	const maxListedShards = 10
	var missingShards []string
	shardCount := shards[0].Scope.Shards
	for i := 1; i <= shardCount && len(missingShards) < maxListedShards; i++ {
		if !slices.ContainsFunc(shards, func(s shard) bool { return s.Scope.Shard == i }) {
			missingShards = append(missingShards, fmt.Sprintf("%d/%d", i, shardCount))
		}
	}
	if len(missingShards) > 0 {
		return nil, fmt.Errorf("missing shard %s: a verdict requires all %d shards", formatList(missingShards), shardCount)
	}
	return shards, nil
}

func (s shard) checkCompatibility(other shard) error {
	scope, otherScope := s.Scope, other.Scope
	for _, field := range []struct{ name, value, otherValue string }{
		{"target", scope.Target, otherScope.Target},
		{"seed", fmt.Sprint(scope.Seed), fmt.Sprint(otherScope.Seed)},
		{"profile", scope.Profile, otherScope.Profile},
		{"faults", strings.Join(scope.Faults, ","), strings.Join(otherScope.Faults, ",")},
		{"version", scope.Version, otherScope.Version},
		{"shard count", fmt.Sprint(max(1, scope.Shards)), fmt.Sprint(max(1, otherScope.Shards))},
	} {
		if field.value != field.otherValue {
			return fmt.Errorf("%s and %s aren't shards of the same check: %s %q differs from %q", other.Dir, s.Dir, field.name, field.otherValue, field.value)
		}
	}
	switch {
	case scope.Shards <= 1:
		return fmt.Errorf("%s and %s are both unsharded checks: only shards can be merged", other.Dir, s.Dir)
	case scope.Shard == otherScope.Shard:
		return fmt.Errorf("%s and %s are both shard %d/%d", other.Dir, s.Dir, scope.Shard, scope.Shards)
	}
	return nil
}

// prepareSavedHistory rejects a saved history that has another format or an index out of range.
// It then redacts h, because an earlier version may have recognized fewer kinds of secret.
func prepareSavedHistory(h *history.History) error {
	if h.Format != history.FormatVersion {
		return fmt.Errorf("unsupported history format %d, expected %d", h.Format, history.FormatVersion)
	}
	isOrderIndex := func(i int) bool { return 0 <= i && i < len(h.Orders) }
	isValidAttribution := func(i int) bool { return i == history.Unattributed || isOrderIndex(i) }
	if slices.ContainsFunc(h.Attempts, func(a history.Attempt) bool { return a.Operation < 0 || a.Operation >= len(h.Operations) }) ||
		slices.ContainsFunc(h.Operations, func(o history.Operation) bool { return !isOrderIndex(o.Order) }) ||
		slices.ContainsFunc(h.Lookups, func(lookup history.LookupResult) bool { return !isOrderIndex(lookup.Order) }) ||
		slices.ContainsFunc(h.Leaks, func(l history.Leak) bool { return !isOrderIndex(l.Order) }) ||
		slices.ContainsFunc(h.Effects, func(e history.Effect) bool { return !isValidAttribution(e.Order) }) ||
		slices.ContainsFunc(h.Messages, func(m history.Message) bool { return m.Call != nil && !isValidAttribution(m.Order) }) {
		return fmt.Errorf("the history of plan %q has an order or operation index out of range", h.Plan)
	}
	var redactor redact.Redactor
	h.RedactIdentifiers(redactor.RedactIdentifier)
	h.RedactExcerpts(redactor.RedactText)
	return nil
}
