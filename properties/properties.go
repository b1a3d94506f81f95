package properties

import (
	"slices"

	"github.com/paytwice/paytwice/history"
)

// The names of the built-in properties.
const (
	NoDoubleCapture  = "no-double-capture"
	NoDoubleEffect   = "no-double-effect"
	MismatchRejected = "mismatch-rejected"
	DistinctKeys     = "distinct-keys"
	WithinLimits     = "within-limits"
	BooksAgree       = "books-agree"
	NoLostOperation  = "no-lost-operation"
	StableReplay     = "stable-replay"
	PoliteRetries    = "polite-retries"
	NoSecretsLogged  = "no-secrets-logged"
)

type builtinProperty struct {
	name string
	// check reports the findings of one group, and reports whether the group could have violated the property.
	check func(g *orderGroup) (isTested bool)
}

// builtinProperties is in reporting order: properties about money first, and a cause before its consequences.
var builtinProperties = []builtinProperty{
	{NoDoubleCapture, checkDuplicates},
	{NoDoubleEffect, checkDuplicates},
	{MismatchRejected, checkMismatchRejected},
	{DistinctKeys, checkDistinctKeys},
	{WithinLimits, checkWithinLimits},
	{BooksAgree, checkConsistency},
	{NoLostOperation, checkProgress},
	{StableReplay, checkStableReplay},
	{PoliteRetries, checkProviderCalls},
	{NoSecretsLogged, checkNoSecretsLogged},
}

// ListNames returns the names of the built-in properties, in reporting order.
func ListNames() []string {
	names := make([]string, len(builtinProperties))
	for i, property := range builtinProperties {
		names[i] = property.name
	}
	return names
}

// ConcernsOutput reports whether a property's rule is about the service's output, and not about the state of an order.
func ConcernsOutput(property, rule string) bool {
	return property == PoliteRetries && rule != RuleChangedBody || property == NoSecretsLogged
}

// Evaluation is the result of checking one history.
type Evaluation struct {
	Findings []Finding
	// TestedProperties names the properties that the history could have violated.
	TestedProperties []string
	// OperationsToRetry indexes the operations that the client should send again.
	OperationsToRetry []int
	Counts            OutcomeCounts
	// IsBalanceUnchecked means that the history has a balance whose allowed changes can't be computed.
	IsBalanceUnchecked bool
}

// HasSignificantFinding reports whether any finding is a violation or makes the check inconclusive.
func (e *Evaluation) HasSignificantFinding() bool {
	return slices.ContainsFunc(e.Findings, Finding.IsSignificant)
}

// OutcomeCounts counts operations by outcome.
type OutcomeCounts struct {
	Operations int `json:"operations"`
	// Recovered counts the operations that were applied although an attempt got no response or a server error.
	Recovered int `json:"recovered"`
	// Compensated counts the effects that the service reversed without a request.
	Compensated int `json:"compensated"`
	Parked      int `json:"parked"`
}

// AddCounts adds other to the counts.
func (c *OutcomeCounts) AddCounts(other OutcomeCounts) {
	c.Operations += other.Operations
	c.Recovered += other.Recovered
	c.Compensated += other.Compensated
	c.Parked += other.Parked
}

// EvaluateHistory checks h against the built-in properties and customProperties.
// It may be called while the service is still settling: see Firmness.
func EvaluateHistory(h *history.History, customProperties ...Property) Evaluation {
	index, testedProperties := attributeAndCheck(h)
	result := Evaluation{TestedProperties: testedProperties, Findings: slices.Concat(index.findings, index.checkAccountViews())}
	result.IsBalanceUnchecked = h.Balance != nil && len(index.groups) > 0 && !index.groups[0].balance.isComparable
	result.addInvariants(h.Invariants)
	for _, property := range customProperties {
		findings, isTested := property.evaluateHistory(h)
		if result.Findings = append(result.Findings, findings...); isTested {
			result.TestedProperties = append(result.TestedProperties, property.Name)
		}
	}
	for _, g := range index.groups {
		result.Counts.AddCounts(g.countOutcomes())
		for _, o := range filterItems(g.operations, (*operation).needsRetry) {
			result.OperationsToRetry = append(result.OperationsToRetry, o.index)
		}
	}
	return result
}

// needsRetry reports whether another attempt could return new information. While there is a contradiction, this
// includes an acceptance, a duplicate and a non-definitive refusal, because the operation may have been applied after that response.
func (o *operation) needsRetry() bool {
	lastResponse := o.lastResponse
	mayBeStale := lastResponse.class == history.Accepted && !o.Baseline.IsAsync || o.isConfirmedAsDuplicate() ||
		o.isRefused() && !lastResponse.isDefinitive && lastResponse.class != history.Mismatch
	// Every group contributes to the balance, although only the first group reports its findings.
	hasContradiction := o.group.hasFindings || o.group.groups[0].balance.isContradictory()
	return !o.IsAbandoned && (!lastResponse.isFinal() || hasContradiction && mayBeStale) && !o.hasSavedError()
}

func (g *orderGroup) countOutcomes() OutcomeCounts {
	return OutcomeCounts{
		Operations: len(g.operations),
		Recovered: countMatches(g.operations, func(o *operation) bool {
			return o.isAcknowledgedOrHasEffects() && slices.ContainsFunc(o.responses, response.isTransientFailure)
		}),
		Compensated: countMatches(g.ledger, (*effect).isReversed),
		Parked:      g.countRecords(history.RecordParked),
	}
}
