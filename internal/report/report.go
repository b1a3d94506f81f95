// Package report saves the histories of a check, and renders its result for the terminal, a browser and CI.
package report

import (
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/checklist"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// Format is the version of report.json.
const Format = 1

// Report is the content of report.json.
type Report struct {
	Format  int             `json:"format"`
	Verdict verdict.Verdict `json:"verdict"`
	Seconds float64         `json:"seconds"`
	// Plans is the number of executed plans, and Sources maps each generator to its plan count.
	Plans      int                       `json:"plans"`
	Sources    map[string]int            `json:"sources"`
	Properties map[string]verdict.Status `json:"properties"`
	// EarlierPlans is the number of Plans that ran before the check was resumed.
	EarlierPlans int `json:"earlierPlans,omitempty"`
	// EnableHints maps each unchecked property to the configuration that enables it.
	EnableHints   map[string]string        `json:"unlock,omitempty"`
	OutcomeCounts properties.OutcomeCounts `json:"tally"`
	// Checklist holds the results of the review questions. It doesn't affect the verdict.
	Checklist []checklist.Item `json:"checklist"`
	// InconclusiveReasons prevent a pass if there is no violation.
	InconclusiveReasons []verdict.Reason `json:"doubts,omitempty"`
	// NextStep states how to finish a check that a limit, a signal or an unresponsive service has stopped.
	NextStep string `json:"next,omitempty"`
	// Gaps are the coverage gaps. Each that isn't accepted is also in InconclusiveReasons.
	Gaps []verdict.Gap `json:"gaps,omitempty"`
	// SkippedPlans is the number of plans that didn't run because the check stopped early.
	SkippedPlans int      `json:"skipped,omitempty"`
	Notes        []string `json:"notes,omitempty"`
	// Orders is the number of orders created on the service. Each reference starts with one of Prefixes.
	Orders   int      `json:"orders"`
	Prefixes []string `json:"prefixes,omitempty"`
	Scope    Scope    `json:"scope"`
	// TargetSettings record the target's contract and which evidence was available.
	TargetSettings history.TargetSettings     `json:"terms"`
	Accept         []target.AcceptedViolation `json:"accept,omitempty"`
	Violations     []verdict.Violation        `json:"violations"`
	// Fixed holds the entries of Scope.Baseline that no longer fail.
	Fixed []verdict.BaselineEntry `json:"fixed,omitempty"`
	// Withdrawn holds the findings that no violation shows.
	Withdrawn []verdict.WithdrawnFinding `json:"withdrawn,omitempty"`
	Sweep     verdict.Sweep              `json:"sweep"`

	// Dir is the output directory, or "" if no files were written.
	Dir string `json:"-"`
	// sample is the history that the page shows when there is no violation.
	sample *history.History
	// findingsByPoint holds the findings that link a fault point to its violation.
	findingsByPoint map[verdict.Point][]properties.Finding
}

// Scope holds the parameters of a check.
type Scope struct {
	// Target is a path or a name, as the user would type it.
	Target  string   `json:"target"`
	Version string   `json:"version,omitempty"`
	Seed    uint64   `json:"seed"`
	Profile string   `json:"profile"`
	Faults  []string `json:"faults"`
	// TargetDigest identifies the target file, and Selection holds the flags that select the plans. A resumed check needs the same.
	TargetDigest string `json:"targetDigest,omitempty"`
	Selection    string `json:"selection,omitempty"`
	// Shard is the 1-based shard number. Shards is 0 for an unsharded check.
	Shard  int `json:"shard,omitempty"`
	Shards int `json:"shards,omitempty"`
	Stacks int `json:"stacks"`
	// CustomProperties lists the names of the properties supplied through the Go API, and of the target's invariants.
	CustomProperties []string `json:"own,omitempty"`
	// Points lists the fault points of all shards of the sweep.
	Points []verdict.Point `json:"-"`
	// RepresentedCounts holds the number of equivalent points that a point represents, unless it is 0.
	RepresentedCounts map[verdict.Point]int `json:"-"`
	// Unstable lists the messages that didn't occur in every fault-free run, and therefore got only some faults, or none.
	Unstable []string `json:"unstable,omitempty"`
	// Gaps are the coverage gaps that no history shows, from which a merge computes Report.Gaps again.
	Gaps         []verdict.Gap        `json:"gaps,omitempty"`
	AcceptedGaps []target.AcceptedGap `json:"acceptedGaps,omitempty"`
	// IsRestricted means that the options select only some operations or fault families.
	IsRestricted bool `json:"restricted,omitempty"`
	// Baseline lists the known defects whose plans the profile and the seed include. UpdateCommand removes those that are fixed.
	Baseline      []verdict.BaselineEntry `json:"baseline,omitempty"`
	UpdateCommand string                  `json:"update,omitempty"`
	// Limitations state what the target file and the flags leave untested. They don't affect the verdict.
	Limitations []string `json:"limitations,omitempty"`
	// EnableHints maps each property that lacks a prerequisite to the change that adds it.
	EnableHints map[string]string `json:"enableHints,omitempty"`
	// Notes state which settings were inferred.
	Notes []string `json:"notes,omitempty"`
}

// ExitStatus returns 0 for a pass, 1 for a violation and 3 for an inconclusive check.
func (r *Report) ExitStatus() int { return r.Verdict.GetExitStatus() }

// ListPropertyNames returns the built-in and custom property names in display order.
func (r *Report) ListPropertyNames() []string {
	return append(properties.ListNames(), r.Scope.CustomProperties...)
}

// ListViolations returns the violations of property.
func (r *Report) ListViolations(property string) []verdict.Violation {
	return verdict.SelectViolationsByProperty(r.Violations, property)
}

// HasOnlyAcceptedViolations reports whether property has violations and the target accepts all of them.
func (r *Report) HasOnlyAcceptedViolations(property string) bool {
	violations := r.ListViolations(property)
	return len(violations) > 0 && !verdict.HasUnacceptedViolation(violations)
}
