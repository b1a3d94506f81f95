// Package faults injects faults into selected messages, and records the messages of each plan.
// Each kind of fault is a FaultKind in a separate file. Other packages distinguish faults only by their traits.
package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// Fault is a fault and the message that it is injected into. The message is selected by name and count, never by time.
type Fault struct {
	Kind Kind `yaml:"fault"`
	// Variant selects a variant. The default is the kind's first variant.
	Variant string `yaml:"with,omitempty"`
	// Link is the role of the link. In a plan file it may also be NAME or ROLE.NAME, which ResolveLink splits.
	Link history.Role `yaml:"link"`
	// LinkName selects one link of that role. An empty LinkName selects every link of the role.
	LinkName string `yaml:"-"`
	// Message is a method and route, a command, or a statement in full or as its verb and table. An empty Message matches any message.
	Message string `yaml:"message,omitempty"`
	// Occurrence counts the matching messages of the step from 1. Zero means 1.
	Occurrence int `yaml:"occurrence,omitempty"`
	// IsPoll counts only the occurrences that find work.
	IsPoll bool `yaml:"poll,omitempty"`
	// IsPersistent injects the fault into every resend too, until the provider key changes or the activation limit is reached.
	IsPersistent bool `yaml:"persistent,omitempty"`
	// StepCount is the number of steps for which a fault with the trait CoversLink lasts. Zero means 1.
	StepCount int `yaml:"steps,omitempty"`
}

// CheckFields returns an error if the fault's kind does not support its other fields.
func (f Fault) CheckFields() error {
	kind := findKind(f.Kind)
	_, hasVariant := f.findVariant()
	switch {
	case kind.roles == nil:
		return fmt.Errorf("unknown fault %q; supported faults: %s", f.Kind, FormatKinds(AnyTrait))
	case f.hasUnresolvedLink():
		// The remaining checks depend on the role, so ResolveLink repeats them.
	case !slices.Contains(kind.roles, f.Link):
		return fmt.Errorf("fault %q does not support link %q; supported links: %s", f.Kind, f.Link, formatRoles(kind.roles))
	case !hasVariant:
		return fmt.Errorf("fault %q has no variant %q on link %q; supported values of `with`: %s", f.Kind, f.Variant, f.Link,
			joinNames(kind.listVariants(f.Link), func(v variant) string { return v.name }))
	case f.Occurrence < 0 || f.StepCount < 0:
		return errors.New("`occurrence` and `steps` count from 1")
	case f.IsPoll && (f.Link != history.Store || !f.HasTrait(AfterDelivery)):
		return fmt.Errorf("`poll` needs a store link and a fault that is injected after the response, got %q on link %q", f, f.Link)
	case f.IsPersistent && (!slices.Contains(outboundRoles, f.Link) || !f.HasTrait(CanPersist)):
		return fmt.Errorf("`persistent` needs a provider, registry, peer or store link and one of these faults: %s", FormatKinds(CanPersist))
	}
	return nil
}

// FormatKinds lists, for an error message, the kinds that a plan can inject and that have at least one of traits.
func FormatKinds(traits Trait) string {
	kinds := slices.DeleteFunc(slices.Clone(registry), func(kind *FaultKind) bool { return kind.roles == nil || kind.traits&traits == 0 })
	return joinNames(kinds, func(kind *FaultKind) string { return string(kind.name) })
}

func joinNames[T any](items []T, getName func(T) string) string {
	var names []string
	for _, item := range items {
		if name := getName(item); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "none")
}

// findVariant returns the variant that Fault.Variant selects. If no variant matches, only the result's name is set.
func (f Fault) findVariant() (selectedVariant variant, isFound bool) {
	for _, candidate := range findKind(f.Kind).listVariants(f.Link) {
		if f.Variant == "" || f.Variant == candidate.name {
			return candidate, true
		}
	}
	return variant{name: f.Variant}, false
}

// GetVariant returns Variant, or the kind's default variant for the link.
func (f Fault) GetVariant() string {
	selectedVariant, _ := f.findVariant()
	return selectedVariant.name
}

// persistentSuffix follows the variant in the detail of a recorded fault.
const persistentSuffix = "persistent"

func (f Fault) formatDetail() string {
	if f.IsPersistent {
		return strings.TrimSpace(f.GetVariant() + " " + persistentSuffix)
	}
	return f.GetVariant()
}

func (f Fault) buildRecord(step int) history.InjectedFault {
	return history.InjectedFault{
		Fault: string(f.Kind), Detail: f.formatDetail(), Role: f.Link, LinkName: f.LinkName, Name: f.Message, Step: step,
	}
}

// parseRecordedFault recovers the fields that traits and descriptions depend on. It is the inverse of buildRecord.
func parseRecordedFault(recordedFault history.InjectedFault) Fault {
	variantName, isPersistent := strings.CutSuffix(recordedFault.Detail, persistentSuffix)
	return Fault{Kind: Kind(recordedFault.Fault), Variant: strings.TrimSpace(variantName), Link: recordedFault.Role, IsPersistent: isPersistent}
}

func (f Fault) String() string { return strings.TrimSpace(string(f.Kind) + " " + f.formatDetail()) }

// DescribeFault returns the timeline description of recordedFault.
func DescribeFault(recordedFault history.InjectedFault) Description {
	fault := parseRecordedFault(recordedFault)
	selectedVariant, isVariant := fault.findVariant()
	description := selectedVariant.description
	if describeDetail := findKind(fault.Kind).describeDetail; !isVariant && describeDetail != nil {
		description = describeDetail(fault.Variant)
	}
	description.Text = cmp.Or(description.Text, fault.String())
	description.IsLost = description.IsLost && !recordedFault.IsUnexercised
	return description
}

// DescribeActivation returns the timeline description of one activation of recordedFault.
func DescribeActivation(recordedFault history.InjectedFault, activation history.FaultActivation) Description {
	if selectedVariant, _ := parseRecordedFault(recordedFault).findVariant(); selectedVariant.resendDescription != nil && activation != recordedFault.Activations[0] {
		return *selectedVariant.resendDescription
	}
	return DescribeFault(recordedFault)
}

// Family is a value of --faults.
type Family string

// The families of fault.
const (
	OnClient   Family = "client"
	OnProvider Family = "provider"
	OnStore    Family = "store"
	OnProcess  Family = "process"
)

// ListFamilies returns every Family.
func ListFamilies() []Family { return []Family{OnClient, OnProvider, OnStore, OnProcess} }

// GetFamily returns the value of --faults that enables the fault.
func (f Fault) GetFamily() Family {
	switch {
	case f.HasTrait(KillsProcess | SuspendsProcess):
		return OnProcess
	case f.Link == history.Client:
		return OnClient
	case f.Link.HoldsServiceState():
		return OnStore
	default:
		return OnProvider
	}
}
