package cause

import (
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// flowRules recognize defects in checkouts, side effects, accounts and payouts.
var flowRules = []rule{
	{"second-checkout", "Each request opens another checkout, and the earlier one stays payable.",
		func(a *analysis) bool {
			return a.hasFinding(properties.NoDoubleCapture) && a.duplicateCalls != nil && a.duplicateCalls.secondCall.Role == history.Customer
		}, citeDuplicateCalls("The customer paid two checkouts of one order (lines # and #).")},
	{"unpaid-checkout", "A checkout is fulfilled when it completes, although its payment is still pending.",
		func(a *analysis) bool {
			return a.hasFinding(properties.BooksAgree) && len(a.firedFaults) == 1 && a.hasEffect(isDeclined) && a.findFault(history.Customer, faults.DefersOutcome) != nil &&
				(a.finding.Rule == "record-without-money" || strings.HasPrefix(a.finding.Rule, properties.UnpaidSideEffectPrefix))
		},
		func(a *analysis) evidence {
			return citeLines("The payment of line # was pending and then failed.", a.referToEffect(isDeclined))
		}},
	{"receipt-per-event", "The calls for one side effect have different keys, so its receiver can't recognize the second.",
		func(a *analysis) bool { return a.findRepeatedSideEffect().IsDeduplicated }, citeSideEffectKeys},
	{"fulfilment-race", "The order's state is read in one step and changed in another, so two of its triggers pass the same check.",
		func(a *analysis) bool {
			sideEffect := a.findRepeatedSideEffect()
			return sideEffect.Name != "" && !sideEffect.IsCall && len(a.firedFaults) == 1
		},
		func(a *analysis) evidence {
			return citeLines("The only fault holds a message while another request runs (line #).", referToFault(a.findFault(history.Store, faults.CreatesRace)))
		}},
	{"overdraft-race", "The balance is checked in one step and reduced in another, so two debits pass the same check.",
		func(a *analysis) bool { return a.hasFinding(properties.WithinLimits, properties.RuleOverdraft) },
		citeConcurrentOperations("The requests of lines # and # overlap, and both were applied.")},
	{"payout-returned-twice", "A payout's failure is credited each time that it is reported.", isFailedPayoutCreditedAgain,
		func(a *analysis) evidence {
			return citeLines("The payout of line # failed once, and line # repeats an event.",
				a.referToEffect(func(e history.Effect) bool { return e.State == history.EffectFailed }), referToMessage(a.findStaleWebhook()))
		}},
	{"split-half-paid", "The shares of one amount are written in separate transactions, and nothing completes them after a failure.", isSplitIncomplete,
		func(a *analysis) evidence {
			return citeLines("After the fault of line #, one of the operation's accounts has changed and another hasn't.", referToFault(a.findJobFault()))
		}},
}

// findRepeatedSideEffect returns the rule of the side effect that the finding reports as repeated, or the zero rule.
func (a *analysis) findRepeatedSideEffect() (rule history.SideEffectRule) {
	for _, result := range a.SideEffects {
		if a.hasFinding(properties.NoDoubleEffect, properties.RepeatedSideEffectPrefix+result.Name) {
			rule = result.SideEffectRule
		}
	}
	return rule
}

func citeSideEffectKeys(a *analysis) evidence {
	isKeyedCall := func(m history.Message) bool {
		return m.Role == history.Provider && m.Link == history.SideEffectsLink && a.includesOrder(m.Order) && m.Call.Key != ""
	}
	for i, first := range a.Messages {
		if !isKeyedCall(first) {
			continue
		}
		if j := findLastIndex(a.Messages, func(m history.Message) bool {
			return isKeyedCall(m) && m.Name == first.Name && m.Call.Key != first.Call.Key
		}); j > i {
			return citeLines("The calls of lines # and # have the same route and different keys.", referToMessage(i), referToMessage(j))
		}
	}
	return missingEvidence
}

func isFailedPayoutCreditedAgain(a *analysis) bool {
	return a.hasFinding(properties.BooksAgree, properties.RuleBalance) && a.Balance != nil && a.findFault(history.Store, faults.LosesResponse) == nil && a.hasEffect(func(e history.Effect) bool {
		return e.Kind.PaysRecipient() && e.State == history.EffectFailed && a.Balance.After-a.Balance.Before == e.Amount
	})
}

// isSplitIncomplete reports whether a single operation has changed only some of the accounts that it changes without a fault.
func isSplitIncomplete(a *analysis) bool {
	if !a.hasFinding(properties.BooksAgree, properties.RuleBalance) || len(a.involvedOperations) != 1 {
		return false
	}
	totals, changes := history.SumAccounts(a.Accounts), a.Operations[a.involvedOperations[0]].Baseline.AccountChanges
	unchangedCount := len(slices.DeleteFunc(slices.Clone(changes), func(c history.AccountChange) bool { return totals[c.AccountView].After != totals[c.AccountView].Before }))
	return 0 < unchangedCount && unchangedCount < len(changes)
}
