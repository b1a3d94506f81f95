package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/target"
)

// The PlanRecord.Source of a saved plan and of a random plan.
const (
	SourceSaved  = "saved"
	SourceRandom = "drawn"
)

// GapIncomplete is the kind of gap in a check that skipped plans or has no fault point. A target can't accept it.
const GapIncomplete target.GapKind = "incomplete"

// Gap is a part of the check that was requested and not tested. It makes the check inconclusive, unless the target accepts it.
type Gap struct {
	GapID
	// Text states what wasn't tested, and Fix the change that lets a check test it.
	Text string `json:"text"`
	Fix  string `json:"fix"`
	// IsProvisional marks a gap that is removed if any plan of any shard covers its GapID.
	IsProvisional bool `json:"provisional,omitempty"`
	// Accepted is the reason given under `accept:`.
	Accepted string `json:"accepted,omitempty"`
}

// GapID holds the values by which an entry of `accept:` selects a gap.
type GapID struct {
	Kind target.GapKind `json:"kind"`
	// Name is the link, route, operation, message or plan. It is empty if the gap is a whole fault family.
	Name string `json:"name,omitempty"`
}

// FormatFix returns g.Fix and, if a target can accept g, the entry of `accept:` that selects it.
func (g Gap) FormatFix() string {
	if g.Kind == GapIncomplete {
		return g.Fix
	}
	selector := "coverage-gap: " + string(g.Kind)
	if g.Name != "" {
		selector += ", name: '" + strings.ReplaceAll(g.Name, "'", "''") + "'"
	}
	return fmt.Sprintf("%s Or add under `accept:` the entry `{%s, reason: …}`", g.Fix, selector)
}

// FindAcceptReason returns the reason of the first entry in acceptedGaps that selects id, or "".
func (id GapID) FindAcceptReason(acceptedGaps []target.AcceptedGap) string {
	for _, a := range acceptedGaps {
		if a.Kind == id.Kind && (a.Name == "" || a.Name == id.Name) {
			return a.Reason
		}
	}
	return ""
}

// listCoveredIDs returns the providers that h called, and the provider calls at which it injected a fault.
func listCoveredIDs(h *history.History) (ids []GapID) {
	addID := func(id GapID) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	isProviderCall := func(role history.Role) bool { return role == history.Provider || role == history.Registry }
	for _, m := range h.Messages {
		if isProviderCall(m.Role) {
			addID(GapID{target.GapProvider, m.Link})
		}
	}
	for _, f := range h.Faults {
		if isProviderCall(f.Role) && len(f.Activations) > 0 {
			addID(GapID{target.GapMessage, f.Name})
		}
	}
	return ids
}

// findSavedPlanGap returns the gap of a saved plan that has an unfired fault, or nil.
func findSavedPlanGap(record PlanRecord) *Gap {
	unfiredFaults := describeUnfiredFaults(record.History)
	if record.Source != SourceSaved || len(unfiredFaults) == 0 {
		return nil
	}
	return &Gap{
		GapID: GapID{target.GapSavedPlan, record.History.Plan},
		Text:  fmt.Sprintf("in the saved plan %s, %s", record.History.Plan, unfiredFaults[0]),
		Fix: "If the service no longer sends the message, remove the plan: run `" + process.QuoteWords("rm", record.History.Plan) +
			"` in the directory of the target file. To keep it, set the fault's `message` and `occurrence` to a message in the report's map.",
	}
}

func describeUnfiredFaults(h *history.History) (descriptions []string) {
	for _, f := range h.Faults {
		if len(f.Activations) == 0 {
			linkName := cmp.Or(f.LinkName, string(f.Role))
			description := fmt.Sprintf("the %s of step %d never fired: no such message crossed the %s link", f.Fault, f.Step, linkName)
			if f.Name != "" {
				description += fmt.Sprintf(" (%.80s)", f.Name)
			}
			descriptions = append(descriptions, description)
		}
	}
	return descriptions
}

// addGaps sets d.Gaps, and adds a reason for each gap that the target doesn't accept.
func (d *Decision) addGaps(input Input) {
	isCovered := map[GapID]bool{}
	gaps := slices.Clone(input.Gaps)
	for _, plan := range input.Plans {
		for _, id := range plan.coveredIDs {
			isCovered[id] = true
		}
		if plan.gap != nil {
			gaps = append(gaps, *plan.gap)
		}
	}
	hasUnseenPlans := input.IsShard || input.SkippedPlanCount > 0
	gaps = slices.DeleteFunc(gaps, func(g Gap) bool { return g.IsProvisional && (hasUnseenPlans || isCovered[g.GapID]) })
	gaps = append(gaps, d.Sweep.listUnfiredGaps()...)
	// A violation or a run reason already explains why the check ended early.
	if !HasUnacceptedViolation(d.Violations) && len(input.RunReasons) == 0 {
		gaps = append(gaps, d.listIncompleteGaps(input)...)
	}
	for _, gap := range gaps {
		if gap.Accepted = gap.FindAcceptReason(input.AcceptedGaps); gap.Accepted == "" {
			d.Reasons = append(d.Reasons, Reason{Kind: ReasonGap, Text: gap.Text, Fix: gap.FormatFix()})
		}
		d.Gaps = append(d.Gaps, gap)
	}
}

// listUnfiredGaps returns one gap for each message name that has unfired points.
func (s Sweep) listUnfiredGaps() (gaps []Gap) {
	unfiredPoints := s.selectPoints(PointUnfired)
	countByMessage := map[string]int{}
	for _, p := range unfiredPoints {
		countByMessage[p.Message]++
	}
	for _, p := range unfiredPoints {
		if count := countByMessage[p.Message]; count > 0 {
			gaps = append(gaps, Gap{
				GapID: GapID{target.GapMessage, p.Message},
				Text:  fmt.Sprintf("%s didn't fire, such as: %s", formatPointCount(count), p.Point),
				Fix:   "Make the service send this message in every run, for example by disabling a cache or a sampler in `service.env`.",
			})
			delete(countByMessage, p.Message)
		}
	}
	return gaps
}

func (d *Decision) listIncompleteGaps(input Input) []Gap {
	gap := Gap{GapID: GapID{Kind: GapIncomplete}}
	switch {
	case len(input.Points) == 0:
		gap.Text, gap.Fix = "the sweep has no fault point", "Select with `--faults` and `--profile` a link that the operations use. The profile quick sweeps no store."
	case input.SkippedPlanCount > 0:
		gap.Text, gap.Fix = fmt.Sprintf("the check stopped early, and skipped %d of its plans", input.SkippedPlanCount), "Run it again, without `--fail-fast`."
	case d.Sweep.CountSkipped() > 0:
		gap.Text = fmt.Sprintf("%s never ran, such as: %s", formatPointCount(d.Sweep.CountSkipped()), d.Sweep.selectPoints(PointNotRun)[0].Point)
		gap.Fix = "Run all shards to the end, with the same flags and the same build of the service, or run without `--shard`."
	default:
		return nil
	}
	return []Gap{gap}
}

func formatPointCount(count int) string {
	if count == 1 {
		return "1 fault point"
	}
	return fmt.Sprintf("%d fault points", count)
}
