package properties

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
)

// orderGroup is a set of orders whose effects are indistinguishable, because they share a reference, or a key and an
// amount, or are correlated by time. It usually has one order.
type orderGroup struct {
	*historyIndex
	orderIndexes []int
	faults       faultSummary
	operations   []*operation
	ledger       []*effect
	// callIndexes index the messages that request an effect from a provider.
	callIndexes []int
	leaks       []history.Leak
	lookups     []*history.LookupResult
	// records, lookupError and isLookupIncomplete combine the last lookup of each order.
	records            []history.Record
	lookupError        string
	isLookupIncomplete bool
	// initialRecordCount is the number of records before any operation.
	initialRecordCount int

	// The attribution stage sets these fields.
	// surplusRecordOwner is the operation that most likely owns the surplus records, or nil.
	surplusRecordOwner *operation
	// balance covers the whole history, and is set on the first group only.
	balance balanceAttribution

	// The check stage sets this field.
	hasFindings bool
}

// String returns the group's name in findings.
func (g *orderGroup) String() string { return "order " + g.history.Orders[g.orderIndexes[0]].Name }

func (g *orderGroup) formatMoney(minorUnits int64) string {
	return money.FormatAmount(minorUnits, g.history.Orders[g.orderIndexes[0]].Currency, g.history.Settings.DecimalDigits)
}

func (g *orderGroup) hasOperation(matches func(*operation) bool) bool {
	return slices.ContainsFunc(g.operations, matches)
}

func (g *orderGroup) hasOperationKind(kind history.OperationKind) bool {
	return g.hasOperation(func(o *operation) bool { return o.Kind == kind })
}

func (g *orderGroup) listOperations(kind history.OperationKind) []*operation {
	return filterItems(g.operations, func(o *operation) bool { return o.Kind == kind })
}

func (g *orderGroup) listEffects(rule *EffectRule, matches func(*effect) bool) []*effect {
	return filterItems(g.ledger, func(e *effect) bool { return e.rule == rule && matches(e) })
}

func (g *orderGroup) hasEffect(rule *EffectRule, matches func(*effect) bool) bool {
	return slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.rule == rule && matches(e) })
}

// hasReversedEffect reports whether the service has reversed an effect of rule without a request.
func (g *orderGroup) hasReversedEffect(rule *EffectRule) bool {
	return g.hasEffect(rule, (*effect).isReversed)
}

// describeMissingEffect says why the ledger has no active effect of rule.
func (g *orderGroup) describeMissingEffect(rule *EffectRule) string {
	if g.hasReversedEffect(rule) {
		return "the service has reversed its " + rule.Name
	}
	return "its " + rule.Name + " was never made"
}

func (g *orderGroup) listActiveEffects(rule *EffectRule) []*effect {
	return g.listEffects(rule, (*effect).isActive)
}

func (g *orderGroup) getNetAmount(rule *EffectRule) int64 {
	return sumAmounts(g.listActiveEffects(rule))
}

// hasPendingEffect reports whether an effect is pending at the provider, a state that the service can't influence.
func (g *orderGroup) hasPendingEffect() bool {
	return slices.ContainsFunc(g.ledger, (*effect).isPending)
}

// hasFailure reports whether the ledger or a record shows a failed operation.
func (g *orderGroup) hasFailure() bool {
	return g.countRecords(history.RecordFailed) > 0 || slices.ContainsFunc(g.ledger, (*effect).isFailed)
}

func (g *orderGroup) addRecords(lookup *history.LookupResult) {
	g.lookupError, g.isLookupIncomplete = cmp.Or(g.lookupError, lookup.Error), g.isLookupIncomplete || lookup.IsIncomplete
	earlierRecords := g.records
	for _, record := range lookup.Records {
		// The lookups of two callers may return the same records.
		if !slices.ContainsFunc(earlierRecords, func(r history.Record) bool { return record.ID != "" && r.ID == record.ID }) {
			g.records = append(g.records, record)
		}
	}
}

// hasCountableRecords reports whether records has each of the group's records exactly once.
func (g *orderGroup) hasCountableRecords() bool {
	return g.settings.HasLookup && g.lookupError == "" && !g.isLookupIncomplete &&
		(len(g.orderIndexes) == 1 || !slices.ContainsFunc(g.records, func(r history.Record) bool { return r.ID == "" }))
}

func (g *orderGroup) countRecords(states ...history.RecordState) int {
	return countMatches(g.records, func(r history.Record) bool { return slices.Contains(states, r.State) })
}

// countCompletedRecords returns the number of done, held and listed records. A crashed attempt may leave a pending record.
func (g *orderGroup) countCompletedRecords() int {
	return g.countRecords(history.RecordDone, history.RecordHeld, history.RecordListed)
}

func (g *orderGroup) hasParkedRecord() bool { return g.countRecords(history.RecordParked) > 0 }

// getRecordStatus returns the service's status value of the first record in one of states. The record must exist.
func (g *orderGroup) getRecordStatus(states ...history.RecordState) string {
	return filterItems(g.records, func(r history.Record) bool { return slices.Contains(states, r.State) })[0].Status
}

// isUniqueRecordID reports whether exactly one record has id. A lookup may return one record per event of a payment.
func (g *orderGroup) isUniqueRecordID(id string) bool {
	return id != "" && countMatches(g.records, func(r history.Record) bool { return r.ID == id }) == 1
}

// findRecord returns the index of the first record with id and state, or -1.
func (g *orderGroup) findRecord(id string, state history.RecordState) int {
	return slices.IndexFunc(g.records, func(r history.Record) bool { return r.ID == id && r.State == state })
}
