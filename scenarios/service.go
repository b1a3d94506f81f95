package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// ServiceProfile describes a service, from its target file and its fault-free runs. All plans are generated from it.
type ServiceProfile struct {
	Operations []Operation
	Flows      []Flow
	// Families are the fault families that both the target and the user enable.
	Families []faults.Family
	// Links are the links that a plan can select by name.
	Links []faults.LinkID
	// EventOrigins has an entry for each provider that sends events: the origins of its extra events.
	EventOrigins map[string][]history.EventOrigin
	// CallerCount is the number of callers in the target.
	CallerCount int
	// InstanceCount is the number of instances in a stack.
	InstanceCount int
	// CanSuspendInstance means that one instance can be suspended while another instance runs.
	CanSuspendInstance bool
	IsOncePerOrder     bool
	// IsStateBehindLinks means that all persistent state is in stores whose messages are recorded.
	IsStateBehindLinks bool
	// SettleTimeout is the target's `service.settle`, or 0.
	SettleTimeout time.Duration
	HasFakeClock  bool
	// KeyRetention is the target's `contract.key-retention`, or 0.
	KeyRetention time.Duration
	Amounts      AmountRange
	// CorrelatesByTime means that provider calls contain no identifier of their order.
	CorrelatesByTime bool
}

// Operation holds the attributes of a target's operation that plan generation uses.
type Operation struct {
	Name string
	Kind history.OperationKind
	// Route is the method and the path template.
	Route string
	// ParentName is the name of the parent operation, or empty if this operation starts an order.
	ParentName string
	// HasKey means that a plan can choose the key. Otherwise the order is the key.
	HasKey bool
	// IsDivisible means that the operation can be sent for a part of its parent's amount.
	IsDivisible bool
	// AcceptsAmount means that a plan can choose the amount: that of the order, or of a divisible operation.
	AcceptsAmount bool
	// CanOverdraw means that the operation debits an account with a minimum, which is the order's own if HasAccountPerOrder is set.
	CanOverdraw, HasAccountPerOrder bool
	// BillingPeriod is the time after which the operation charges again, or 0.
	BillingPeriod    time.Duration
	HasReturnRequest bool
	// Changes are the fields that can be changed without altering the effects, under a new key.
	Changes []string
	// BoundKeyChanges succeed with other effects, so they are sent only with a key that is already bound.
	BoundKeyChanges []string
	Baseline        history.OperationBaseline
}

// FindOperation returns the operation with the given name, or nil.
func (s *ServiceProfile) FindOperation(name string) *Operation {
	if index := slices.IndexFunc(s.Operations, func(o Operation) bool { return o.Name == name }); index >= 0 {
		return &s.Operations[index]
	}
	return nil
}

// CountLongestFlow returns the highest number of messages in one flow.
func (s *ServiceProfile) CountLongestFlow() (messageCount int) {
	for _, flow := range s.Flows {
		messageCount = max(messageCount, len(flow.Messages))
	}
	return messageCount
}

// listChildOperations returns the operations whose parent is parentName. An empty parentName selects the operations that start an order.
func (s *ServiceProfile) listChildOperations(parentName string) (children []*Operation) {
	for i := range s.Operations {
		if operation := &s.Operations[i]; operation.ParentName == parentName && !operation.Baseline.ExpectsRefusal {
			children = append(children, operation)
		}
	}
	return children
}

// BuildSetupSteps returns the steps that send the ancestors of operation for an order.
func (s *ServiceProfile) BuildSetupSteps(operation *Operation, order string) []Step {
	if operation.ParentName == "" {
		return nil
	}
	parent := s.FindOperation(operation.ParentName)
	steps := s.BuildSetupSteps(parent, order)
	return append(steps, newSendStep(Request{Send: parent.Name, Order: order, Key: fmt.Sprintf("k%s%d", order, len(steps)+1)}))
}

// BuildRequest returns the operation's default request. A refund is partial,
// because a provider rejects a second full refund and would thus hide the duplicate.
func (o *Operation) BuildRequest(order, key string) Request {
	request := Request{Send: o.Name, Order: order, Key: key}
	if o.IsDivisible && o.Kind == history.OperationRefund {
		request.Percent = 30
	}
	return request
}

// FindTimeoutLink returns the link on which plan waits for the sender's timeout, or the zero LinkID.
// Its name is that of the link which the message crossed in a fault-free run.
func (s *ServiceProfile) FindTimeoutLink(plan Plan) faults.LinkID {
	planFaults := plan.ListFaults()
	faultIndex := slices.IndexFunc(planFaults, func(f Fault) bool { return f.HasTrait(faults.AwaitsSenderTimeout) && f.Link != history.Client })
	if faultIndex < 0 {
		return faults.LinkID{}
	}
	fault := planFaults[faultIndex]
	for _, flow := range s.Flows {
		for _, message := range flow.Messages {
			if message.Name == fault.Message && fault.SelectsLink(message.Role, message.receiver) {
				return faults.LinkID{Role: message.Role, Name: message.receiver}
			}
		}
	}
	return fault.GetLinkID()
}

// AllowsPlan reports whether every fault of a plan is enabled. The plan's links must be resolved.
func (s *ServiceProfile) AllowsPlan(plan Plan) bool {
	return !slices.ContainsFunc(plan.ListFaults(), func(fault Fault) bool { return !s.allowsFault(fault) })
}

func (s *ServiceProfile) allowsFault(fault Fault) bool {
	return slices.Contains(s.Families, fault.GetFamily()) && (s.CanSuspendInstance || !fault.HasTrait(faults.SuspendsProcess)) &&
		(s.IsOncePerOrder || !fault.HasTrait(faults.PaysOrderTwice)) &&
		(!fault.HasTrait(faults.DelaysReplica) || slices.ContainsFunc(s.Links, faults.LinkID.IsReplica))
}

// ResolvePlan returns a copy of a loaded plan in which each link name is resolved.
// It returns an error if the plan refers to an operation, caller, field or link that the target lacks.
func (s *ServiceProfile) ResolvePlan(plan Plan) (Plan, error) {
	plan = plan.Clone()
	for i, step := range plan.Steps {
		if err := s.resolveStep(step); err != nil {
			return plan, fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return plan, nil
}

// resolveStep validates step, and resolves the links of step.Faults in place.
func (s *ServiceProfile) resolveStep(step Step) (err error) {
	if step.Advance > 0 && !s.HasFakeClock {
		return errors.New("`advance` needs `service.fake-clock: true` in the target")
	}
	for _, request := range step.ListAllRequests() {
		switch operation := s.FindOperation(request.Send); {
		case operation == nil:
			return fmt.Errorf("the target has no operation %q", request.Send)
		case request.Caller > s.CallerCount:
			return fmt.Errorf("the target has no caller %d", request.Caller)
		case request.Percent != 0 && request.Percent != 100 && !operation.IsDivisible:
			return fmt.Errorf("`percent` applies only to a capture or refund whose request has ${amount}, not to %q", request.Send)
		case request.Amount != 0 && !operation.AcceptsAmount:
			return fmt.Errorf("`amount` applies only to a new order, a capture or a refund whose amount is ${amount}, not to %q", request.Send)
		case request.IsReturn && !operation.HasReturnRequest:
			return fmt.Errorf("`return` needs a `return-request` in the operation %q", request.Send)
		case request.BalancePercent != 0 && !operation.AcceptsAmount:
			return fmt.Errorf("`balance-percent` applies only to an operation whose amount is ${amount}, not to %q", request.Send)
		case request.Change != "" && !slices.Contains(operation.listChanges(), request.Change):
			return fmt.Errorf("%s has no field %q that succeeds when changed; it has %q", request.Send, request.Change, operation.listChanges())
		}
	}
	for i, fault := range step.Faults {
		if step.Faults[i].Fault, err = fault.ResolveLink(s.Links); err != nil {
			return err
		}
		if err := s.checkEventSupport(step.Faults[i]); err != nil {
			return err
		}
	}
	return step.Validate()
}

func (o *Operation) listChanges() []string { return slices.Concat(o.Changes, o.BoundKeyChanges) }
