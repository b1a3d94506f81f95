package properties

import (
	"slices"

	"github.com/paytwice/paytwice/history"
)

// EffectRule defines one type of effect: its maximum count, its prerequisite, and the effect that it reverses.
// By default an operation must produce the effect once per period if its baseline has it, and otherwise must not.
type EffectRule struct {
	// Name identifies the effect in findings.
	Name string
	// Kinds are the ledger entries that count as this effect.
	Kinds []history.EffectKind
	// AmountPhrase joins an order and an amount in findings. It is empty if the effect's amount is not compared.
	AmountPhrase string

	// DuplicateProperty is the property that a second occurrence violates.
	// It is empty if repeating the effect is harmless. Such an effect is not attributed to an operation.
	DuplicateProperty string
	// OptionalFor lists the operations that may produce the effect even if their baseline doesn't have it.
	OptionalFor []history.OperationKind
	// RequiredOnlyFor, if set, is the only operation that must produce the effect. For others it is an intermediate step.
	RequiredOnlyFor history.OperationKind
	// RequiresRequest is set if the effect is a violation when no operation requested it, or its owner has outcomeRefused.
	RequiresRequest bool

	// Prerequisite must be active when the effect occurs, if the baseline has it at a registry.
	Prerequisite *EffectRule
	// ConsumedBy, if set, marks the effect as a reservation, which is open until a ConsumedBy effect consumes it or it is released.
	ConsumedBy *EffectRule

	// Compensates is the effect that this effect reverses, if the amounts are equal and no client requested it.
	Compensates *EffectRule
	// IsPerRecipient is set if an operation produces the effect once for each of its recipients.
	IsPerRecipient bool
	// CancelsParent is set if the effect reverses the ledger entry that it references, whether or not it was requested.
	CancelsParent bool
}

var (
	chargeRule = &EffectRule{
		Name: "charge", Kinds: []history.EffectKind{history.Charge, history.Capture}, AmountPhrase: "was charged",
		DuplicateProperty: NoDoubleCapture, OptionalFor: []history.OperationKind{history.OperationPay}, RequiresRequest: true,
		Prerequisite: postingRule,
	}
	refundRule = &EffectRule{
		Name: "refund", Kinds: []history.EffectKind{history.Refund}, AmountPhrase: "was refunded",
		DuplicateProperty: NoDoubleEffect, RequiresRequest: true,
		Compensates: chargeRule,
	}
	holdRule = &EffectRule{
		Name: "hold", Kinds: []history.EffectKind{history.Hold}, AmountPhrase: "has holds for",
		DuplicateProperty: NoDoubleEffect, OptionalFor: []history.OperationKind{history.OperationPay, history.OperationAuthorize}, RequiredOnlyFor: history.OperationAuthorize,
		ConsumedBy: chargeRule,
	}
	payoutRule = &EffectRule{
		Name: "payout", Kinds: []history.EffectKind{history.Transfer, history.Payout}, AmountPhrase: "paid out",
		DuplicateProperty: NoDoubleEffect, OptionalFor: []history.OperationKind{history.OperationPayout, history.OperationTransfer}, RequiresRequest: true,
		IsPerRecipient: true,
	}
	transferReversalRule = &EffectRule{
		Name: "transfer reversal", Kinds: []history.EffectKind{history.TransferReversal}, AmountPhrase: "took back",
		DuplicateProperty: NoDoubleEffect, IsPerRecipient: true,
		Compensates: payoutRule,
	}
	postingRule = &EffectRule{
		Name: "posting", Kinds: []history.EffectKind{history.Post},
		DuplicateProperty: NoDoubleEffect,
	}
	voidRule = &EffectRule{
		Name: "void", Kinds: []history.EffectKind{history.Void},
		RequiredOnlyFor: history.OperationVoid,
		CancelsParent:   true,
	}
)

// effectRules is the registry, in attribution order: a rule follows the rules that it compensates or is consumed by.
var effectRules = []*EffectRule{chargeRule, refundRule, holdRule, payoutRule, transferReversalRule, postingRule, voidRule}

// unconstrainedRule applies to every other ledger entry, such as a reversal, whose result is its parent's state.
var unconstrainedRule = &EffectRule{}

func getEffectRule(kind history.EffectKind) *EffectRule {
	for _, rule := range effectRules {
		if rule.includesKind(kind) {
			return rule
		}
	}
	return unconstrainedRule
}

func (r *EffectRule) includesKind(kind history.EffectKind) bool {
	return slices.Contains(r.Kinds, kind)
}

func (r *EffectRule) comparesAmount() bool { return r.AmountPhrase != "" }

func (r *EffectRule) isAttributed() bool { return r.DuplicateProperty != "" }

func (r *EffectRule) isReservation() bool { return r.ConsumedBy != nil }

// expectsEffect reports whether the operation's baseline has the effect.
func (o *operation) expectsEffect(rule *EffectRule) bool {
	return slices.ContainsFunc(o.Baseline.Effects, rule.includesKind)
}

// getEffectLimit returns the maximum number of effects of rule that the operation may produce.
func (o *operation) getEffectLimit(rule *EffectRule) int {
	switch {
	case !o.expectsEffect(rule) && !slices.Contains(rule.OptionalFor, o.Kind):
		return 0
	case rule.IsPerRecipient:
		return max(1, o.Baseline.PeriodCount) * max(1, o.Baseline.RecipientCount)
	default:
		return max(1, o.Baseline.PeriodCount)
	}
}
