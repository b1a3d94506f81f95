package target

import "slices"

// AcceptedViolation is a known violation that is reported but does not fail the check.
type AcceptedViolation struct {
	Property string
	// Operation, if set, restricts the acceptance to the findings about one operation.
	Operation string
	Reason    string
}

// GapKind classifies a coverage gap. It is the value of `coverage-gap:` under `accept:`.
type GapKind string

// The kinds of coverage gap that a target can accept. Each fault family except client has a kind of the same name.
const (
	GapStore        GapKind = "store"
	GapProvider     GapKind = "provider"
	GapProcess      GapKind = "process"
	GapWebhook      GapKind = "webhook"
	GapStub         GapKind = "stub"
	GapUnknownRoute GapKind = "unknown-route"
	GapOperation    GapKind = "operation"
	GapMessage      GapKind = "message"
	GapSavedPlan    GapKind = "saved-plan"
)

var gapKindNames = []string{
	string(GapStore), string(GapProvider), string(GapProcess), string(GapWebhook), string(GapStub),
	string(GapUnknownRoute), string(GapOperation), string(GapMessage), string(GapSavedPlan),
}

// AcceptedGap is a known coverage gap that is reported but does not make the check inconclusive.
type AcceptedGap struct {
	Kind GapKind `json:"kind"`
	// Name, if set, restricts the acceptance to one link, route, operation, message or plan.
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason"`
}

type acceptSpec struct {
	sourcePosition
	Property  textField `yaml:"property" choices:"properties" help:"The property that is violated."`
	Operation textField `yaml:"operation" help:"With property: accepts only findings about this operation."`
	Invariant textField `yaml:"invariant" help:"The invariant that is violated, in place of property."`
	GapKind   textField `yaml:"coverage-gap" choices:"gaps" help:"The kind of coverage gap, in place of property."`
	GapName   textField `yaml:"name" help:"With coverage-gap: accepts only the gap at this link, route, operation, message or plan."`
	Reason    textField `yaml:"reason" required:"" help:"Why the violation or the gap is accepted."`
}

func (l *loader) loadAcceptList(specs []acceptSpec) {
	t := l.target
	for _, spec := range specs {
		switch {
		case spec.Invariant.isSet() && (spec.Property.isSet() || spec.Operation.isSet() || spec.GapKind.isSet() || spec.GapName.isSet()):
			l.recordFieldError(spec.Invariant, "expected no other key than `reason` beside it")
		case spec.Invariant.isSet() && !slices.Contains(t.ListInvariantNames(), spec.Invariant.String()):
			l.recordFieldError(spec.Invariant, "%.70q is not defined under `invariants`", spec.Invariant.String())
		case spec.Invariant.isSet():
			t.AcceptedViolations = append(t.AcceptedViolations, AcceptedViolation{Property: spec.Invariant.String(), Reason: spec.Reason.String()})
		case spec.Property.isSet() == spec.GapKind.isSet():
			l.recordFieldError(spec, "expected exactly one of the keys `property` and `coverage-gap`")
		case spec.GapKind.isSet() && spec.Operation.isSet():
			l.recordFieldError(spec.Operation, "applies only to `property`; restrict a `coverage-gap` with `name`")
		case spec.Property.isSet() && spec.GapName.isSet():
			l.recordFieldError(spec.GapName, "applies only to `coverage-gap`; restrict a `property` with `operation`")
		case spec.GapKind.isSet():
			t.AcceptedGaps = append(t.AcceptedGaps, AcceptedGap{GapKind(spec.GapKind.getChoice()), spec.GapName.String(), spec.Reason.String()})
		default:
			if spec.Operation.isSet() {
				l.checkOperationExists(spec.Operation)
			}
			t.AcceptedViolations = append(t.AcceptedViolations, AcceptedViolation{spec.Property.getChoice(), spec.Operation.String(), spec.Reason.String()})
		}
	}
}
