package executor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/mocks"
)

// StackState is a running stack and the state that all executions on it share.
type StackState struct {
	*stack.Stack
	client     *client.Client
	limits     *client.Limits
	correlator *callCorrelator

	orderCount, amountSequence atomic.Int64

	mu sync.Mutex
	// evaluatedStates holds the state in which each effect was last evaluated.
	evaluatedStates map[string]history.EffectState
	// auditOffset is the number of ledger entries that have been scanned for late effects.
	auditOffset int
	// undecidedEffectIDs are the effects before auditOffset that must be scanned again.
	undecidedEffectIDs []string
	// outstandingChanges has the total at index 0, followed by each of properties.ListAccountViews.
	outstandingChanges []*outstandingChanges
	// reportedOffenders is replaced, and never modified.
	reportedOffenders offenderCounts
}

// StartStack starts a stack and authenticates its callers. The caller must Close it.
func StartStack(ctx context.Context, resources *stack.SharedResources, limits *client.Limits) (*StackState, error) {
	s := &StackState{limits: limits, correlator: newCallCorrelator(), evaluatedStates: map[string]history.EffectState{}}
	s.correlator.ignoresAmounts = resources.Target.ChangesProviderAmounts()
	var err error
	if s.Stack, err = resources.StartStack(ctx, s.correlator.findRecorder); err != nil {
		return nil, err
	}
	if s.client, err = client.New(ctx, s.Stack, limits); err != nil {
		s.Stack.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the client's connections and stops the stack.
func (s *StackState) Close() {
	s.client.Close()
	s.Stack.Close()
}

// CountOrders returns the number of orders created on the stack.
func (s *StackState) CountOrders() int { return int(s.orderCount.Load()) }

// CheckProviderRoutes returns an error if the service has called a route that the mock provider doesn't have.
func (s *StackState) CheckProviderRoutes() error {
	if s.Mocks == nil || len(s.Mocks.ListUnknownRoutes()) == 0 {
		return nil
	}
	route := s.Mocks.ListUnknownRoutes()[0]
	return fmt.Errorf("the service called %s, which the mock provider doesn't implement. Describe it under `effects:` if it moves money, or add:\n\n%s",
		route, mocks.FormatStub(route))
}

// listEffects returns the ledger's entries starting at offset, without the approvals.
func (s *StackState) listEffects(offset int) []history.Effect {
	return slices.DeleteFunc(s.listEntries(offset), isApproval)
}

func isApproval(effect history.Effect) bool { return effect.Kind == history.Approval }

// listEntries returns the ledger's entries starting at offset.
func (s *StackState) listEntries(offset int) []history.Effect {
	if s.Mocks == nil {
		return nil
	}
	return s.Mocks.ListEffectsSince(offset)
}

func (s *StackState) markEffectsEvaluated(effects []history.Effect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, effect := range effects {
		s.evaluatedStates[effect.ID] = effect.State
	}
}

// FindLateEffects returns the executions that have an effect which succeeded after their evaluation,
// and the effects that belong to no known order.
func (s *StackState) FindLateEffects() (executions map[*Execution]bool, unattributedEffects []history.Effect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var effects []history.Effect
	for _, id := range s.undecidedEffectIDs {
		effect, _ := s.Mocks.GetEffect(id)
		effects = append(effects, effect)
	}
	newEffects := s.listEntries(s.auditOffset)
	s.auditOffset, s.undecidedEffectIDs = s.auditOffset+len(newEffects), nil
	executions = map[*Execution]bool{}
	for _, effect := range slices.DeleteFunc(append(effects, newEffects...), isApproval) {
		execution := s.correlator.findOwner(&effect.Call, effect.ID).execution
		switch {
		case effect.State == history.EffectPending, execution != nil && !execution.isReleased.Load():
			s.undecidedEffectIDs = append(s.undecidedEffectIDs, effect.ID)
		case s.evaluatedStates[effect.ID] == effect.State, effect.State != history.EffectDone, effect.Kind == history.Reverse && effect.Parent == "":
			delete(s.evaluatedStates, effect.ID)
		case execution != nil:
			executions[execution] = true
		default:
			// A running execution may still receive the ID that attributes the effect.
			s.undecidedEffectIDs = append(s.undecidedEffectIDs, effect.ID)
			unattributedEffects = append(unattributedEffects, effect)
		}
	}
	return executions, unattributedEffects
}

// FindExecution returns the execution that used cardNumber, or nil.
func (s *StackState) FindExecution(cardNumber string) *Execution {
	return s.correlator.findOwner(&history.Call{Reference: cardNumber}, "").execution
}

// DiagnoseProtocol replaces the error of a fault-free run if the service's protocol explains it.
func (s *StackState) DiagnoseProtocol(ctx context.Context, runErr error) error {
	return s.client.DiagnoseProtocol(ctx, runErr)
}
