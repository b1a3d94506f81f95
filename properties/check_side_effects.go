package properties

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// This file checks the target's side effects against the operations that trigger them. A finding's rule ends in the side effect's name.

// The prefixes of the rules about a side effect that occurs too often, and without its trigger.
const (
	RepeatedSideEffectPrefix = "repeated-"
	UnpaidSideEffectPrefix   = "unpaid-"
)

// sideEffect combines the observations of one side effect for all orders of a group.
type sideEffect struct {
	history.SideEffectRule
	items    []history.SideEffectItem
	triggers []*operation
	// minCount is below len(items) if several orders may have reported the same items.
	minCount  int
	errorText string
}

func (g *orderGroup) listSideEffects() (sideEffects []*sideEffect) {
	for _, result := range g.history.SideEffects {
		if !slices.Contains(g.orderIndexes, result.Order) {
			continue
		}
		i := slices.IndexFunc(sideEffects, func(s *sideEffect) bool { return s.Name == result.Name })
		if i < 0 {
			i, sideEffects = len(sideEffects), append(sideEffects, &sideEffect{SideEffectRule: result.SideEffectRule})
		}
		s := sideEffects[i]
		s.items, s.minCount, s.errorText = append(s.items, result.Items...), max(s.minCount, len(result.Items)), s.errorText+result.Error
		s.triggers = append(s.triggers, filterItems(g.operations, func(o *operation) bool { return o.Order == result.Order && slices.Contains(s.TriggerNames, o.Name) })...)
	}
	return sideEffects
}

// getMainRule returns the effect whose success is that of the operation, or nil if the ledger doesn't show it.
func (o *operation) getMainRule() *EffectRule {
	if i := slices.IndexFunc(effectRules, o.expectsEffect); i >= 0 && o.group.settings.HasLedger {
		return effectRules[i]
	}
	return nil
}

// getMaxSideEffectCount returns the number of successes that triggers can have had. A success that was taken back later counts.
func (g *orderGroup) getMaxSideEffectCount(triggers []*operation) (count int) {
	countByRule := map[*EffectRule]int{}
	for _, o := range triggers {
		if rule := o.getMainRule(); rule != nil {
			countByRule[rule] += o.getEffectLimit(rule)
		} else if o.mayBeApplied() {
			count += max(1, o.Baseline.PeriodCount)
		}
	}
	for rule, limit := range countByRule {
		count += min(limit, len(g.listEffects(rule, func(e *effect) bool {
			return e.wasApplied() && !e.isCompensation && (!e.isReversed() || g.hasOperation((*operation).isFollowUp))
		})))
	}
	return count
}

// listCompletedTriggers returns the triggers that the service knows to have succeeded, and that nothing has taken back.
func (g *orderGroup) listCompletedTriggers(triggers []*operation) (completedTriggers []*operation) {
	isTakenBack := g.hasOptionalOutcome() || g.hasOperation(func(o *operation) bool {
		return (o.Kind == history.OperationRefund || o.Kind == history.OperationVoid) && !slices.Contains(triggers, o)
	})
	for _, o := range triggers {
		hasOwnResult := len(o.effects) > 0 && o.missingEffect == nil || o.getMainRule() == nil && o.isApplied() && !o.mayShareResult()
		isKnownToService := o.isAcknowledged() || o.hasRecordInState(history.RecordDone) || len(g.operations) == 1 && g.countRecords(history.RecordDone) > 0
		// The parts of one payment may share a shipment.
		isLaterPart := o.Kind == history.OperationCapture && len(completedTriggers) > 0
		if hasOwnResult && isKnownToService && !isLaterPart && !isTakenBack && !g.hasParkedRecord() {
			completedTriggers = append(completedTriggers, o)
		}
	}
	return completedTriggers
}

// isOutcomeHidden reports whether the service may have been unable to tell if a call for s had been made. It must then either repeat or omit it.
func (g *orderGroup) isOutcomeHidden(s *sideEffect) bool {
	return s.IsCall && !s.IsDeduplicated && g.faults.interruptsService
}

func (s *sideEffect) formatItems() string {
	var excerpts []string
	for _, item := range s.items[:min(len(s.items), 3)] {
		excerpts = append(excerpts, item.Excerpt)
	}
	return strings.Join(excerpts, "; ")
}

func (s *sideEffect) citeTriggers(g *orderGroup) evidence {
	return evidence{operations: slices.Concat(s.triggers, filterItems(g.operations, func(*operation) bool { return len(s.triggers) == 0 })), effects: g.ledger}
}

// checkRepeatedSideEffects is the part of no-double-effect that concerns side effects.
func (g *orderGroup) checkRepeatedSideEffects() (isTested bool) {
	for _, s := range g.listSideEffects() {
		maxCount := g.getMaxSideEffectCount(s.triggers)
		if isTested = isTested || !s.MayRepeat; maxCount > 0 && s.minCount > maxCount && !s.MayRepeat && !g.isOutcomeHidden(s) {
			g.addFinding(RepeatedSideEffectPrefix+s.Name, Standing, s.citeTriggers(g),
				fmt.Sprintf("%s has its %s %d times instead of %d", g, s.Name, s.minCount, maxCount),
				fmt.Sprintf("It is expected once for each successful %s, and these exist: %s.", strings.Join(s.TriggerNames, " or "), s.formatItems()))
		}
	}
	return isTested
}

// checkSideEffectCauses is the part of books-agree that concerns side effects.
func (g *orderGroup) checkSideEffectCauses() {
	for _, s := range g.listSideEffects() {
		if len(s.items) > 0 && g.getMaxSideEffectCount(s.triggers) == 0 {
			reason := "No such operation has succeeded"
			if slices.ContainsFunc(s.triggers, func(o *operation) bool { return g.hasReversedEffect(o.getMainRule()) }) {
				reason = "The service has reversed the payment, which no request asked for"
			}
			g.addFinding(UnpaidSideEffectPrefix+s.Name, Standing, s.citeTriggers(g),
				fmt.Sprintf("%s has its %s without a successful %s", g, s.Name, strings.Join(s.TriggerNames, " or ")),
				fmt.Sprintf("%s, and this exists: %s.", reason, s.formatItems()))
			continue
		}
		i := slices.IndexFunc(s.items, func(item history.SideEffectItem) bool {
			return item.Amount != nil && !slices.ContainsFunc(s.triggers, func(o *operation) bool { return o.matchesRecordAmount(*item.Amount) })
		})
		if i >= 0 && !g.hasOptionalOutcome() {
			g.addFinding("amount-of-"+s.Name, Standing, s.citeTriggers(g),
				fmt.Sprintf("the %s of %s is for %s instead of %s", s.Name, g, g.formatMoney(*s.items[i].Amount), g.formatMoney(s.triggers[0].Amount)),
				fmt.Sprintf("No operation on the order requested the amount of %s.", s.items[i].Excerpt))
		}
	}
}

// checkMissingSideEffects is the part of no-lost-operation that concerns side effects.
func (g *orderGroup) checkMissingSideEffects() {
	for _, s := range g.listSideEffects() {
		completedTriggers := g.listCompletedTriggers(s.triggers)
		switch {
		case s.errorText != "":
			g.addFinding("unreadable-"+s.Name, Indeterminate, g.citeGroupEvidence(), fmt.Sprintf("the %s of %s can't be read", s.Name, g), s.errorText)
		case len(s.items) < len(completedTriggers):
			firmness := Unfinished
			if s.MayBeOmitted || !s.MayRepeat && g.isOutcomeHidden(s) || s.IsCall && g.faults.failsRetries {
				firmness = Tolerated
			}
			g.addFinding("missing-"+s.Name, firmness, citeOperations(completedTriggers...),
				fmt.Sprintf("%s lacks its %s", g.formatSummaryPrefix(), s.Name),
				fmt.Sprintf("It is expected once for each successful %s, and %d of %d existed at the settle timeout.", completedTriggers[0].Name, len(s.items), len(completedTriggers)))
		}
	}
}
