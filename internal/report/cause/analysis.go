package cause

import (
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// analysis holds a finding and its history, with the queries that the rules use.
type analysis struct {
	*history.History
	finding properties.Finding
	// firedFaults holds the faults that fired, each with its first activation.
	firedFaults []firedFault
	// involvedOperations holds the sorted indexes of the operations in the finding.
	involvedOperations []int
	// duplicateCalls is nil unless two provider calls had the same effect.
	duplicateCalls *duplicateCalls
}

type firedFault struct {
	history.InjectedFault
	history.FaultActivation
	// faultIndex is an index into History.Faults.
	faultIndex int
}

func newAnalysis(h *history.History, f properties.Finding) *analysis {
	a := &analysis{History: h, finding: f}
	for i, fault := range h.Faults {
		if len(fault.Activations) > 0 && !fault.IsUnexercised && !faults.HasTrait(fault, faults.OnlyDelays) {
			a.firedFaults = append(a.firedFaults, firedFault{fault, fault.Activations[0], i})
		}
	}
	for i, attempt := range h.Attempts {
		if slices.Contains(f.Attempts, i) && !slices.Contains(a.involvedOperations, attempt.Operation) {
			a.involvedOperations = append(a.involvedOperations, attempt.Operation)
		}
	}
	slices.Sort(a.involvedOperations)
	a.duplicateCalls = a.findDuplicateCalls()
	return a
}

// hasFinding reports whether the finding has the given property and, unless rules is empty, one of rules.
func (a *analysis) hasFinding(property string, rules ...string) bool {
	return a.finding.Property == property && (len(rules) == 0 || slices.Contains(rules, a.finding.Rule))
}

func (f firedFault) hasTrait(traits faults.Trait) bool {
	return faults.HasTrait(f.InjectedFault, traits)
}

// isOnLink reports whether f is on a link with role. A registry counts as a provider, and an empty role matches any link.
func (f firedFault) isOnLink(role history.Role) bool {
	return role == "" || f.Role == role || f.Role == history.Registry && role == history.Provider
}

// findFault returns the first fault on a link of the given role that has at least one of traits.
func (a *analysis) findFault(role history.Role, traits faults.Trait) *firedFault {
	return a.findFaultFunc(func(f firedFault) bool { return f.isOnLink(role) && f.hasTrait(traits) })
}

func (a *analysis) findFaultFunc(predicate func(firedFault) bool) *firedFault {
	if i := slices.IndexFunc(a.firedFaults, predicate); i >= 0 {
		return &a.firedFaults[i]
	}
	return nil
}

// selectFault returns a function that calls findFault.
func selectFault(role history.Role, traits faults.Trait) func(*analysis) *firedFault {
	return func(a *analysis) *firedFault { return a.findFault(role, traits) }
}

// findHidingFault returns the first fault that hid the outcome of a provider call without killing the process, or nil.
func (a *analysis) findHidingFault() *firedFault {
	return a.findFaultFunc(func(f firedFault) bool {
		return f.isOnLink(history.Provider) && f.hasTrait(faults.HidesOutcome) && !f.hasTrait(faults.KillsProcess)
	})
}

// findServiceFault returns the first fault that affected the service's outbound links or its process, or nil.
func (a *analysis) findServiceFault() *firedFault {
	return a.findFaultFunc(func(f firedFault) bool {
		return f.Role != history.Client && f.Role != history.Customer && !f.hasTrait(faults.ForcesOutcome) || f.hasTrait(faults.KillsProcess)
	})
}

func (a *analysis) isServiceFaultFree() bool { return a.findServiceFault() == nil }

func (a *analysis) listAttempts(operation int) []history.Attempt {
	return slices.DeleteFunc(slices.Clone(a.Attempts), func(attempt history.Attempt) bool { return attempt.Operation != operation })
}

// hasAttempt reports whether any attempt of an involved operation satisfies predicate.
func (a *analysis) hasAttempt(predicate func(history.Attempt) bool) bool {
	return a.findAttempt(predicate) >= 0
}

// findAttempt returns the index of the first attempt of an involved operation that satisfies predicate, or -1.
func (a *analysis) findAttempt(predicate func(history.Attempt) bool) int {
	return slices.IndexFunc(a.Attempts, func(attempt history.Attempt) bool { return a.isInvolved(attempt) && predicate(attempt) })
}

// findLastAttempt is like findAttempt, for the last such attempt.
func (a *analysis) findLastAttempt(predicate func(history.Attempt) bool) int {
	return findLastIndex(a.Attempts, func(attempt history.Attempt) bool { return a.isInvolved(attempt) && predicate(attempt) })
}

// findAttemptPair returns the ascending indexes of the first two attempts of involved operations that satisfy predicate, or -1 twice.
func (a *analysis) findAttemptPair(predicate func(first, second history.Attempt) bool) (firstIndex, secondIndex int) {
	for secondIndex, second := range a.Attempts {
		firstIndex := findLastIndex(a.Attempts[:secondIndex], func(first history.Attempt) bool {
			return a.isInvolved(first) && a.isInvolved(second) && predicate(first, second)
		})
		if firstIndex >= 0 {
			return firstIndex, secondIndex
		}
	}
	return -1, -1
}

func (a *analysis) isInvolved(attempt history.Attempt) bool {
	return slices.Contains(a.involvedOperations, attempt.Operation)
}

// hasClass returns a predicate that holds for an attempt whose response has one of classes.
func hasClass(classes ...history.ResponseClass) func(history.Attempt) bool {
	return func(attempt history.Attempt) bool { return slices.Contains(classes, attempt.Class) }
}

// isOrderCall reports whether m is a provider call of the finding's orders that can create an effect.
func (a *analysis) isOrderCall(m history.Message) bool {
	return m.Role != history.Webhook && m.Role != history.Customer && m.Call != nil && m.Call.Kind != "" && a.includesOrder(m.Order)
}

// findLastIndex returns the index of the last element that satisfies predicate, or -1.
func findLastIndex[T any](elements []T, predicate func(T) bool) int {
	for i, element := range slices.Backward(elements) {
		if predicate(element) {
			return i
		}
	}
	return -1
}

func (a *analysis) listOperations(kind history.OperationKind) []int {
	return slices.DeleteFunc(slices.Clone(a.involvedOperations), func(i int) bool { return a.Operations[i].Kind != kind })
}

// areOperationsConcurrent reports whether two of the operations were in flight concurrently.
func (a *analysis) areOperationsConcurrent(operations []int) bool {
	return a.hasAttempt(func(attempt history.Attempt) bool {
		return slices.Contains(operations, attempt.Operation) && a.hasAttempt(func(otherAttempt history.Attempt) bool {
			return slices.Contains(operations, otherAttempt.Operation) && attempt.Operation != otherAttempt.Operation && areAttemptsOverlapping(attempt, otherAttempt)
		})
	})
}

func areAttemptsOverlapping(first, second history.Attempt) bool {
	return first.Start < second.End && second.Start < first.End
}

func (a *analysis) includesOrder(order int) bool { return slices.Contains(a.finding.Orders, order) }

// hasEffect reports whether any ledger entry of the finding's orders satisfies predicate.
func (a *analysis) hasEffect(predicate func(history.Effect) bool) bool {
	return slices.ContainsFunc(a.Effects, func(e history.Effect) bool { return a.includesOrder(e.Order) && predicate(e) })
}

func isDeclined(e history.Effect) bool { return e.State == history.EffectFailed && !e.HasFailedLate() }

// startsWithKeyword reports whether the first token of statement is one of keywords.
func startsWithKeyword(statement string, keywords ...string) bool {
	firstToken, _, _ := strings.Cut(strings.ToUpper(statement), " ")
	return slices.Contains(keywords, firstToken)
}
