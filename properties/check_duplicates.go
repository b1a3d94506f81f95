package properties

import "fmt"

// The rules that detect a duplicate without a ledger. Which of them applies depends on the responses that the client has received.
const (
	RuleIDs     = "ids"
	RuleRecords = "records"
)

// checkDuplicates checks the at-most-once requirement for currentProperty: no-double-capture or no-double-effect.
// It uses the most reliable observation available: the ledger, then resource ids, records and the balance.
func checkDuplicates(g *orderGroup) (isTested bool) {
	previousFindingCount := len(g.findings)
	for _, o := range g.operations {
		for _, rule := range effectRules {
			if rule.isAttributed() && o.getDuplicateProperty(rule) == g.currentProperty {
				isTested = g.checkSurplusEffects(o, rule) || o.expectsEffect(rule) || isTested
			}
		}
		if !o.usesLedger() && g.isDuplicatePropertyCurrent(o) {
			isTested = isTested || o.Baseline.CreatesResource || o.Baseline.RecordCount > 0 || o.Baseline.BalanceSign != 0
			g.checkDuplicateIDs(o)
		}
	}
	g.checkRepeatedDispute()
	if g.currentProperty == NoDoubleEffect {
		isTested = g.checkRepeatedSideEffects() || isTested
	}
	if len(g.findings) > previousFindingCount {
		return isTested
	}
	if o := g.surplusRecordOwner; o != nil && !o.usesLedger() && g.isDuplicatePropertyCurrent(o) {
		g.addSurplusRecordFinding(o)
	} else if o := g.balance.duplicatedOperation; o != nil && g.isDuplicatePropertyCurrent(o) {
		amount, _ := o.getBalanceAmount()
		g.addFinding(RuleBalance, Standing, citeOperations(o),
			fmt.Sprintf("the balance moved by %s too much", g.formatMoney(amount)),
			fmt.Sprintf("That is the amount of %s, which was counted twice.", o))
	}
	return isTested
}

// getDuplicateProperty returns the property that the operation violates by repeating an effect of rule.
func (o *operation) getDuplicateProperty(rule *EffectRule) string {
	if o.Baseline.PeriodCount > 1 {
		return NoDoubleEffect
	}
	return rule.DuplicateProperty
}

// isDuplicatePropertyCurrent reports whether applying o twice violates the current property.
func (g *orderGroup) isDuplicatePropertyCurrent(o *operation) bool {
	return (o.collectsMoney() && o.Baseline.PeriodCount <= 1) == (g.currentProperty == NoDoubleCapture)
}

func (g *orderGroup) checkSurplusEffects(o *operation, rule *EffectRule) (hasSurplus bool) {
	surplusEffects := filterItems(o.surplusEffects, func(e *effect) bool { return e.rule == rule })
	if len(surplusEffects) == 0 {
		return false
	}
	activeEffects := g.listActiveEffects(rule)
	summary := fmt.Sprintf("%s has %d %ss instead of %d", g, len(activeEffects), rule.Name, len(activeEffects)-len(surplusEffects))
	if netAmount, surplusAmount := sumAmounts(activeEffects), sumAmounts(surplusEffects); rule.comparesAmount() && surplusAmount != 0 {
		summary = fmt.Sprintf("%s %s %s instead of %s", g, rule.AmountPhrase, g.formatEffectAmount(netAmount, surplusEffects[0]), g.formatEffectAmount(netAmount-surplusAmount, surplusEffects[0]))
	}
	if payments := filterItems(g.operations, (*operation).startsPayment); o.isOncePerOrder() && len(payments) > 1 {
		g.addFinding(rule.Name, Standing, citeOperations(payments...), summary,
			fmt.Sprintf("An order is paid once, and the ledger holds %d %ss for it.", len(activeEffects), rule.Name))
	} else {
		g.addFinding(rule.Name, Standing, citeOperations(o), summary,
			fmt.Sprintf("%s is one operation, and the ledger holds %d %ss for it.", o, o.countEffects(rule)+len(surplusEffects), rule.Name))
	}
	return true
}

func (g *orderGroup) checkDuplicateIDs(o *operation) {
	if !o.Baseline.CreatesResource {
		return
	}
	if ids := o.listResultIDs(); len(ids) > 1 {
		g.addFinding(RuleIDs, Permanent, citeOperations(o),
			fmt.Sprintf("%s got %d different ids", o, len(ids)),
			fmt.Sprintf("It is one operation, and its responses contain both id %s and id %s.", ids[0], ids[1]))
	}
	if !g.settings.IsOncePerOrder || !o.hasSucceeded() || !o.excludesOtherPayments() {
		return
	}
	for _, earlierOperation := range g.operations {
		if earlierOperation.index < o.index && earlierOperation.Name == o.Name && earlierOperation.Order == o.Order && earlierOperation.hasSucceeded() && earlierOperation.resourceID != o.resourceID {
			g.addFinding(RuleIDs, Permanent, citeOperations(earlierOperation, o),
				fmt.Sprintf("%s was paid twice", g),
				fmt.Sprintf("The contract declares once per order, and the responses contain both id %s and id %s.", earlierOperation.resourceID, o.resourceID))
		}
	}
}

func (g *orderGroup) addSurplusRecordFinding(o *operation) {
	g.addFinding(RuleRecords, Standing, citeOperations(o),
		fmt.Sprintf("%s has %d records instead of %d", g, g.countCompletedRecords(), g.getRecordLimit((*operation).mayBeApplied)),
		fmt.Sprintf("%s is one operation, and the lookup shows it more than once.", o))
}
