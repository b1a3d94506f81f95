package runner

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

const (
	// DefaultSeed is the seed of the command, so that one commit gets one verdict.
	DefaultSeed = 1
	// defaultRandomPlanCount applies to the full and deep profiles, unless the target or the options set a number.
	defaultRandomPlanCount = 200
	// largeServiceRandomPlanCount replaces it if a flow has more than maxSmallFlowLength messages. A plan then takes seconds of CPU.
	// The limit isn't a time, because the plans of a check must not depend on the machine.
	largeServiceRandomPlanCount = 20
	maxSmallFlowLength          = 50
	// maxRandomPlanCount bounds --plans, since the orders of each plan that has run stay in memory.
	maxRandomPlanCount = 1_000_000
)

// propertyNamePattern matches the names that are safe as the name of a file and of a subtest.
var propertyNamePattern = regexp.MustCompile(`^\w[\w-]{0,63}$`)

// Progress receives the progress of a check. Its methods are called from several goroutines.
type Progress interface {
	PrintLine(line string)
	// BeginPhase receives a function that returns the remaining time of the phase, or 0 while that is unknown.
	BeginPhase(phase string, total int, estimateRemainingTime func() time.Duration)
	CompleteStep()
	// ReportFinding receives the first finding of each symptom, and its history.
	ReportFinding(properties.Finding, *history.History)
	EndPhase()
}

// Options configure the plans and the output of a check.
type Options struct {
	Settings
	// TargetName is the target's command-line argument, for the report and for saved plans.
	TargetName string
	Version    string
	// OutputDirectory receives the report and the saved plans. If it is "", no file is written.
	OutputDirectory string
	Seed            uint64
	Profile         scenarios.Profile
	// RandomPlanCount is the number of random plans. If it is nil, the target and the profile determine it.
	RandomPlanCount *int
	// SavedPlans are plans that run first, in addition to those in the `failures` directory next to the target file.
	SavedPlans []scenarios.Plan
	FailFast   bool
	// UpdatesBaseline adds each violation to the baseline beside the target file, and removes the entries that are fixed.
	UpdatesBaseline bool
	// Resumes continues the stopped check in OutputDirectory.
	Resumes bool
	// Budget ends the check early, which makes a check without a violation inconclusive.
	Budget time.Duration
	// Shard is in the range 1 to ShardCount.
	Shard, ShardCount int
	// BuildReplayCommand returns the command that replays a saved plan. The default is `paytwice replay`.
	BuildReplayCommand func(path string) string
	// BuildCheckCommand returns the command that repeats this check without one flag. It is nil for the Go API.
	BuildCheckCommand func(targetName, omittedFlag string) string
	Progress          Progress

	// isServiceLarge is set after discovery.
	isServiceLarge bool
}

// ValidateValues returns an error for an invalid option.
func (o Options) ValidateValues() error {
	if !slices.Contains([]scenarios.Profile{"", scenarios.Quick, scenarios.Full, scenarios.Deep}, o.Profile) {
		return fmt.Errorf("profile: expected quick, full or deep, got %q", o.Profile)
	}
	for _, family := range o.FaultFamilies {
		if !slices.Contains(faults.ListFamilies(), family) {
			return fmt.Errorf("faults: expected client, provider, store or process, got %q", family)
		}
	}
	if o.RandomPlanCount != nil && (*o.RandomPlanCount < 0 || *o.RandomPlanCount > maxRandomPlanCount) {
		return fmt.Errorf("plans: expected 0 to %d, got %d", maxRandomPlanCount, *o.RandomPlanCount)
	}
	if o.Budget < 0 || o.MaxRequests < 0 || o.StackLimit < 0 {
		return fmt.Errorf("budget, max-requests and stacks can't be negative, got %s, %d and %d", o.Budget, o.MaxRequests, o.StackLimit)
	}
	if o.UpdatesBaseline && (o.FailFast || o.ShardCount > 1) {
		return errors.New("--update-baseline needs every plan in one check; remove --fail-fast and --shard")
	}
	usedNames := properties.ListNames()
	for _, p := range o.CustomProperties {
		switch {
		case !propertyNamePattern.MatchString(p.Name):
			return fmt.Errorf("the property name %q must be up to 64 letters, digits, - and _", p.Name)
		case slices.Contains(usedNames, p.Name):
			return fmt.Errorf("the property name %q is already in use", p.Name)
		case p.Check == nil:
			return fmt.Errorf("the property %s has no Check", p.Name)
		}
		usedNames = append(usedNames, p.Name)
	}
	return nil
}

func (s Settings) excludesFamily(family faults.Family) bool {
	return len(s.FaultFamilies) > 0 && !slices.Contains(s.FaultFamilies, family)
}

func (o Options) getRandomPlanCount(t *target.Target) int {
	switch {
	case o.RandomPlanCount != nil:
		return *o.RandomPlanCount
	case o.Profile == scenarios.Quick:
		return 0
	case o.isServiceLarge:
		return cmp.Or(t.PlanCount, largeServiceRandomPlanCount)
	default:
		return cmp.Or(t.PlanCount, defaultRandomPlanCount)
	}
}

// formatUpdateCommand returns the command that runs the same plans and updates the baseline.
func (o Options) formatUpdateCommand() string {
	words := []string{"paytwice", "check", o.TargetName, "--update-baseline"}
	if o.Profile != scenarios.Full {
		words = append(words, "--profile", string(o.Profile))
	}
	if o.Seed != DefaultSeed {
		words = append(words, "--seed", fmt.Sprint(o.Seed))
	}
	if o.RandomPlanCount != nil {
		words = append(words, "--plans", fmt.Sprint(*o.RandomPlanCount))
	}
	for _, host := range o.AllowHosts {
		words = append(words, "--allow-host", host)
	}
	return process.QuoteWords(words...)
}

// formatSelection returns the flags that determine the plans of a check of t.
func (o Options) formatSelection(t *target.Target) string {
	flags := fmt.Sprintf("--profile %s --seed %d --plans %d", o.Profile, o.Seed, o.getRandomPlanCount(t))
	for _, name := range slices.Sorted(slices.Values(o.OperationNames)) {
		flags += " --only " + name
	}
	for _, family := range slices.Sorted(slices.Values(o.FaultFamilies)) {
		flags += " --faults " + string(family)
	}
	if o.ShardCount > 1 {
		flags += fmt.Sprintf(" --shard %d/%d", o.Shard, o.ShardCount)
	}
	if o.UpdatesBaseline {
		flags += " --update-baseline"
	}
	return flags
}

// newScope returns the part of the report's scope that doesn't depend on the running service.
func (o Options) newScope(t *target.Target) report.Scope {
	scope := report.Scope{
		Target: o.TargetName, Version: o.Version, Seed: o.Seed, Profile: string(o.Profile), Shard: o.Shard, Shards: o.ShardCount,
		TargetDigest: fmt.Sprintf("%x", sha256.Sum256(t.Content)), Selection: o.formatSelection(t), AcceptedGaps: t.AcceptedGaps,
	}
	for _, p := range o.CustomProperties {
		scope.CustomProperties = append(scope.CustomProperties, p.Name)
	}
	scope.CustomProperties = append(scope.CustomProperties, t.ListInvariantNames()...)
	return scope
}
