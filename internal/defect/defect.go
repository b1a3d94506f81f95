package defect

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// Occurrence is a symptom in one run.
type Occurrence struct {
	Symptom
	Conditions Trigger
	// RelatedSymptoms is the result of ListRelatedSymptoms.
	RelatedSymptoms []Symptom
	// IsRandom means that the run is of a random plan, or of a reduction of one.
	IsRandom bool
	// IsMinimal means that the plan has been minimized, so the symptom needs each of Conditions.
	IsMinimal bool
}

// NewOccurrence describes f, one of the violatingFindings of h, which is a run of plan.
func NewOccurrence(plan scenarios.Plan, h *history.History, f properties.Finding, violatingFindings []properties.Finding, isRandom bool) Occurrence {
	return Occurrence{Symptom: GetSymptom(f), Conditions: ListConditions(plan, h), RelatedSymptoms: ListRelatedSymptoms(f, violatingFindings), IsRandom: isRandom}
}

// Defect is the identity of a defect: any of Triggers causes any of Symptoms. The first of each are those of its minimal plan.
type Defect struct {
	Symptoms []Symptom `json:"symptoms"`
	Triggers []Trigger `json:"triggers"`
	// IncidentalSymptoms were attributed to the defect, but don't identify it.
	IncidentalSymptoms []Symptom `json:"incidental,omitempty"`
	// IsRandom means that only random plans showed the defect.
	IsRandom bool `json:"random,omitempty"`
}

// NewDefect returns the defect whose minimal plan has the occurrence o.
func NewDefect(o Occurrence) Defect {
	return Defect{Symptoms: appendMissing([]Symptom{o.Symptom}, o.RelatedSymptoms...), Triggers: []Trigger{o.Conditions.removeImpliedRetries()}, IsRandom: o.IsRandom}
}

// GetOccurrence is the inverse of NewDefect.
func (d Defect) GetOccurrence() Occurrence {
	return Occurrence{Symptom: d.Symptoms[0], Conditions: d.Triggers[0], RelatedSymptoms: d.Symptoms[1:], IsRandom: d.IsRandom, IsMinimal: true}
}

// GetName returns the symptom and the trigger of the minimal plan.
func (d Defect) GetName() string { return d.Symptoms[0].String() + ", with " + d.Triggers[0].String() }

// Relation states why a defect explains an occurrence.
type Relation int

// The relations, from the weakest to the strongest.
const (
	Unrelated Relation = iota
	// Consequence is another symptom that needs the defect's trigger, or is on an order that the defect has affected.
	Consequence
	// SameEvents is the defect's property under the events of its trigger, as on another operation that shares the code.
	SameEvents
	// SameSymptom is a symptom of the defect, with its trigger or one of the same category.
	SameSymptom
)

// GetRelation decides whether o is reported as part of d. It is more lenient than IsKnown, because a defect that it merges wrongly
// still fails the check, and is reported once d is fixed.
func (d Defect) GetRelation(o Occurrence) Relation {
	trigger := d.Triggers[0]
	sharesCategory := trigger.getCategory() != noCategory && o.Conditions.hasCategory(trigger.getCategory())
	isTriggered := sharesCategory || d.HasTrigger(o.Conditions)
	// Another rule needs more evidence of a common cause: the same fault, and the defect's main property.
	isSimilar := o.Property == d.Symptoms[0].Property && sharesCategory ||
		slices.ContainsFunc(d.Symptoms, func(s Symptom) bool { return s.Property == o.Property && s.Rule == o.Rule })
	// A staged plan has a simpler variant without each condition, so a symptom that doesn't need the trigger has other occurrences.
	isStagedConsequence := !o.IsRandom && CompareSeverity(d.Symptoms[0], o.Symptom) <= 0
	switch {
	case isTriggered && slices.Contains(d.Symptoms, o.Symptom):
		return SameSymptom
	case isSimilar && o.Conditions.hasSameEvents(trigger) && (!o.IsRandom || o.IsMinimal):
		return SameEvents
	case d.canCause(o) && (isStagedConsequence || o.IsRandom && o.IsMinimal):
		return Consequence
	case d.hasAnySymptom(o.RelatedSymptoms) && (o.IsRandom && isTriggered || isStagedConsequence && sharesCategory):
		return Consequence
	default:
		return Unrelated
	}
}

// IsKnown reports whether d, an entry of a baseline, accounts for o. The run must meet one of the triggers exactly.
// A symptom that d doesn't list is known only beside one that it lists, and then only in a random plan or for a listed property.
// Later steps of a random plan can hide the listed symptom, so it suffices that its minimal plan needs the trigger.
func (d Defect) IsKnown(o Occurrence) bool {
	return o.IsRandom && o.IsMinimal && d.canCause(o) ||
		d.HasTrigger(o.Conditions) && (slices.ContainsFunc(d.Symptoms, o.isEquivalentTo) || d.hasAnySymptom(o.RelatedSymptoms) && (o.IsRandom || d.HasProperty(o.Property)))
}

// canCause reports whether the run of o has a trigger of d. An empty trigger is in every run, and is no evidence.
func (d Defect) canCause(o Occurrence) bool {
	return canShareCause(d.Symptoms[0], o.Symptom) &&
		slices.ContainsFunc(d.Triggers, func(trigger Trigger) bool { return len(trigger) > 0 && o.Conditions.IncludesTrigger(trigger) })
}

// HasTrigger reports whether conditions include one of d.Triggers.
func (d Defect) HasTrigger(conditions Trigger) bool {
	return slices.ContainsFunc(d.Triggers, conditions.IncludesTrigger)
}

// HasSymptom reports whether symptom was attributed to d.
func (d Defect) HasSymptom(symptom Symptom) bool { return slices.Contains(d.ListSymptoms(), symptom) }

// HasProperty reports whether a symptom of property was attributed to d.
func (d Defect) HasProperty(property string) bool {
	return slices.ContainsFunc(d.ListSymptoms(), func(s Symptom) bool { return s.Property == property })
}

// ListSymptoms returns every symptom that was attributed to d.
func (d Defect) ListSymptoms() []Symptom { return slices.Concat(d.Symptoms, d.IncidentalSymptoms) }

func (d Defect) hasAnySymptom(symptoms []Symptom) bool {
	return slices.ContainsFunc(symptoms, func(s Symptom) bool { return slices.ContainsFunc(d.Symptoms, s.isEquivalentTo) })
}

// AddOccurrence attributes o to d. A random plan can combine d with anything, so its consequences are incidental.
func (d *Defect) AddOccurrence(o Occurrence, relation Relation) {
	switch {
	case relation > Consequence, relation == Consequence && !o.IsRandom:
		d.AddSymptom(o.Symptom)
		d.IsRandom = d.IsRandom && o.IsRandom
		if relation == SameSymptom && !o.IsRandom {
			d.AddTrigger(o.Conditions)
		}
	case !d.HasSymptom(o.Symptom):
		d.IncidentalSymptoms = append(d.IncidentalSymptoms, o.Symptom)
	}
}

// AddSymptom adds symptom to those that identify d.
func (d *Defect) AddSymptom(symptom Symptom) { d.Symptoms = appendMissing(d.Symptoms, symptom) }

// AddDefect attributes the symptoms of other to d.
func (d *Defect) AddDefect(other Defect, relation Relation) {
	d.AddOccurrence(other.GetOccurrence(), relation)
	for _, trigger := range other.Triggers {
		if relation == SameSymptom {
			d.AddTrigger(trigger)
		}
	}
	for _, symptom := range other.ListSymptoms() {
		d.AddOccurrence(Occurrence{Symptom: symptom}, Unrelated)
	}
}

// AddTrigger adds trigger unless d has a more general one, and removes the more specific ones apart from the first.
func (d *Defect) AddTrigger(trigger Trigger) {
	if trigger = trigger.removeImpliedRetries(); !d.HasTrigger(trigger) {
		otherTriggers := slices.DeleteFunc(slices.Clone(d.Triggers[1:]), func(other Trigger) bool { return other.IncludesTrigger(trigger) })
		d.Triggers = slices.Concat(d.Triggers[:1], otherTriggers, []Trigger{trigger})
	}
}
