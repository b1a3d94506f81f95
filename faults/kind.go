package faults

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// Kind is the name of a FaultKind, as stored in plans and histories.
type Kind string

// registry lists every FaultKind. The sweep tries cases of equal rank in this order.
var registry = []*FaultKind{
	&dropKind,
	&loseReplyKind,
	&errorBeforeKind,
	&errorAfterKind,
	&keyInUseKind,
	&savedErrorKind,
	&retryAfterKind,
	&unknownStatusKind,
	&failedQueryKind,
	&staleQueryKind,
	&timeoutKind,
	&hangUpKind,
	&duplicateKind,
	&killKind,
	&downtimeKind,
	&freezeKind,
	&lateKind,
	&truncateKind,
	&pauseKind,
	&declineKind,
	&pendingKind,
	&extraEventKind,
	&withholdKind,
	&lateFailureKind,
	&disputeKind,
	&partialApprovalKind,
	&customerBehaviorKind,
	&outageKind,
	&weatherKind,
	&toxicKind,
	&replicaLagKind,
	&crashKind,
}

// FaultKind defines a kind of fault. To add one, write a file kind_NAME.go and add its entry to registry.
// Code outside that file tests traits and never compares the name.
type FaultKind struct {
	name Kind
	// roles are the link roles on which a plan can inject the fault.
	roles  roleSet
	traits Trait
	// requiredFeatures restricts the fault to the provider calls that have them.
	requiredFeatures history.CallFeature
	// variants are the values of `with`. The default is the first variant that supports the link.
	variants []variant

	// injectIntoMessage is set for a fault at one message, and injectIntoLinks for a fault with the trait CoversLink.
	// A fault with the trait ForcesOutcome needs neither.
	injectIntoMessage func(ctx context.Context, in *injection, exchange link.Exchange)
	injectIntoLinks   func(ctx context.Context, in *linkInjection, links []*link.Link) (endFault func())
	// describeDetail, if set, describes a recorded fault whose injection replaced the variant in its detail.
	describeDetail func(detail string) Description

	// cases are the configurations that generated plans inject.
	cases []Case
}

// variant is one value of `with`.
type variant struct {
	name string
	// roles restricts the variant to some of its kind's roles, unless it is nil.
	roles roleSet
	// traits are added to the kind's traits.
	traits Trait
	// requiredFeatures are added to those of the kind.
	requiredFeatures history.CallFeature
	description      Description
	// resendDescription, if set, replaces description after the first activation.
	resendDescription *Description
}

// The variants of a fault that is injected on either side of the delivery.
const (
	Before = "before"
	After  = "after"
)

type roleSet = []history.Role

var (
	clientRole    = roleSet{history.Client}
	webhookRole   = roleSet{history.Webhook}
	storeRole     = roleSet{history.Store}
	peerRole      = roleSet{history.Peer}
	providerRoles = roleSet{history.Provider, history.Registry}
	customerRole  = roleSet{history.Customer}
	// payerRoles can create an effect at a provider.
	payerRoles = slices.Concat(providerRoles, customerRole)
	// calleeRoles receive the service's HTTP requests.
	calleeRoles   = slices.Concat(providerRoles, peerRole)
	inboundRoles  = slices.Concat(clientRole, webhookRole)
	outboundRoles = slices.Concat(calleeRoles, storeRole)
	httpRoles     = slices.Concat(inboundRoles, calleeRoles)
	allRoles      = slices.Concat(inboundRoles, outboundRoles)
)

// Position is the part of an exchange at which the timeline shows a fault.
type Position int

// The positions in the timeline.
const (
	AtReceiver Position = iota
	AtRequest
	AtResponse
	AtService
	AtClient
)

// Description is the timeline's representation of a fault activation.
type Description struct {
	Position Position
	Text     string
	// IsLost means that the request or response at Position does not arrive at that time.
	IsLost bool
	// ReleaseText describes the end of the fault. It is empty if the fault has no duration.
	ReleaseText string
}

// Case is one configuration of a FaultKind that generated plans inject.
type Case struct {
	// Kind is copied from the FaultKind that lists the case.
	Kind  Kind
	roles roleSet
	// usage defaults to InSweep.
	usage Usage
	// Variant, IsPersistent and StepCount are copied to the Fault.
	Variant      string
	IsPersistent bool
	StepCount    int

	// Rank is lower for a case that is likelier to find a violation.
	Rank int
	// IsQuick includes the case in the quick profile.
	IsQuick bool
	// IsEssential marks the simplest cases that leave the sender with an unknown outcome. The sweep repeats
	// only these cases in declined and pending flows, and follows each case with the conflicting operations.
	IsEssential bool
	// TestsConflicts is set if the sweep also follows this non-essential case with the conflicting operations.
	TestsConflicts bool
}

// Usage is a way in which generated plans use a Case.
type Usage int

// The usages.
const (
	// InSweep cases are injected at every message of every flow, and in random plans.
	InSweep Usage = iota
	// InRandomPlans cases are injected in random plans only. Repeating a case raises its probability.
	InRandomPlans
	// InRecovery cases are injected at the messages by which the service recovers from a first fault.
	InRecovery
	// InEventSweep cases are injected once in each flow in which a provider sends events.
	InEventSweep
	// InSweepOnly cases are omitted from random plans, because they are slow or depend on the sender's recovery.
	InSweepOnly
	// InTimeSweep cases let time pass, and are injected at the provider calls of each operation's default flow.
	InTimeSweep
)

// ListCases returns the cases of every kind that have one of usages and apply to a link of the given role.
func ListCases(role history.Role, usages ...Usage) (cases []Case) {
	for _, kind := range registry {
		for _, faultCase := range kind.cases {
			if slices.Contains(usages, faultCase.usage) && slices.Contains(faultCase.roles, role) {
				faultCase.Kind = kind.name
				cases = append(cases, faultCase)
			}
		}
	}
	return cases
}

// findKind returns the zero FaultKind for an unknown name, which a history of a later version may contain.
func findKind(name Kind) *FaultKind {
	if index := slices.IndexFunc(registry, func(kind *FaultKind) bool { return kind.name == name }); index >= 0 {
		return registry[index]
	}
	return &FaultKind{}
}

// listVariants returns the variants that support a role, the default first.
func (k *FaultKind) listVariants(role history.Role) []variant {
	return slices.DeleteFunc(slices.Clone(k.variants), func(v variant) bool { return v.roles != nil && !slices.Contains(v.roles, role) })
}
