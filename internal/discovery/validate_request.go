package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
)

// This file compares a fault-free run with its request. A difference that the target file doesn't declare is an error,
// because a baseline that contained it would excuse it in every plan.

// validateAgainstRequest validates the amounts, currencies and counts of run, from which the operation's baseline was inferred.
func (d *discoverer) validateAgainstRequest(ctx context.Context, spec *target.Operation, run baselineRun) error {
	if spec.ExpectsRefusal {
		return nil
	}
	validateState := func() error { return validateStateChange(d.target, spec, d.getExecutor().Model, run) }
	err := cmp.Or(validateEffectKinds(d.target, spec, run), validateAmounts(spec, d.getOperation(spec.Name).Baseline, run.History))
	if err == nil && validateState() != nil {
		// The service has the settle timeout to update its records and its balance.
		if run, err = d.runIsolatedRequest(ctx, spec.Name, executor.GetSettleTimeout(d.target.Service.SettleTimeout, properties.Standing)); err != nil {
			return err
		}
		d.updateModel(func(model *executor.ServiceModel) { inferStateChange(&model.GetOperation(spec.Name).Baseline, run) })
		err = validateState()
	}
	if err != nil {
		return fmt.Errorf("operations.%s: with no fault, %w", spec.Name, err)
	}
	return nil
}

// validateEffectKinds rejects a refund or void that collects money.
func validateEffectKinds(t *target.Target, spec *target.Operation, run baselineRun) error {
	if spec.Kind != history.OperationRefund && spec.Kind != history.OperationVoid || spec.Expectation.Provider.IsUnchecked {
		return nil
	}
	for _, effect := range run.listEffects() {
		if effect.Kind.CollectsMoney() {
			return newMismatchError(spec, "provider: any", "the %s charged the customer %s",
				spec.Kind, money.FormatAmount(effect.Amount, effect.Currency, t.Amount.DecimalDigits))
		}
	}
	return nil
}

// validateAmounts evaluates h with the operation's inferred baseline, and rejects the first amount or currency that the oracle reports.
func validateAmounts(spec *target.Operation, baseline history.OperationBaseline, h *history.History) error {
	updatedHistory := *h
	updatedHistory.Operations = slices.Clone(h.Operations)
	for i := range updatedHistory.Operations {
		if operation := &updatedHistory.Operations[i]; operation.Name == spec.Name {
			operation.Baseline = baseline
		}
	}
	for _, finding := range properties.EvaluateHistory(&updatedHistory).Findings {
		mismatch := finding.Mismatch
		if mismatch == nil || finding.Operation != spec.Name {
			continue
		}
		key, currency := "provider", cmp.Or(mismatch.ActualCurrency, spec.Expectation.GetEffectRule(mismatch.Kind).Currency)
		if finding.Rule == properties.RuleRecordAmount {
			key, currency = "lookup", ""
		} else if mismatch.Kind == history.Hold && spec.Kind != history.OperationAuthorize {
			key = "hold"
		}
		return newAmountError(spec, key, amountDifference{mismatch.RequestedAmount, mismatch.ActualAmount, currency}, finding.Summary)
	}
	return nil
}

func validateStateChange(t *target.Target, spec *target.Operation, model executor.ServiceModel, run baselineRun) error {
	recordCount, balanceDelta := run.computeStateDelta()
	var errs []error
	if t.Lookup != nil {
		errs = append(errs, validateRecordCount(spec, recordCount))
	}
	if i := slices.IndexFunc(run.History.Operations, func(o history.Operation) bool { return o.Name == spec.Name }); len(t.Balances) > 0 && i >= 0 &&
		!isInternalTransfer(t, model.GetOperation(spec.Name).Baseline, balanceDelta) {
		errs = append(errs, validateBalanceChange(t, spec, &run.History.Operations[i], getAncestorBalanceSign(model, spec.ParentName), balanceDelta))
	}
	return errors.Join(errs...)
}

// validateRecordCount allows one record for each period by default. An operation may instead update or remove a record.
func validateRecordCount(spec *target.Operation, recordCount int) error {
	expectedCount, isValid := spec.PeriodCount, recordCount <= spec.PeriodCount
	if declaredCount := spec.Expectation.RecordCount; declaredCount != nil {
		expectedCount, isValid = *declaredCount, recordCount == *declaredCount
	}
	if isValid {
		return nil
	}
	return newMismatchError(spec, fmt.Sprintf("records: %d", recordCount), "one request added %d records to the lookup instead of %d", recordCount, expectedCount)
}

// getAncestorBalanceSign returns the sign of the net change that the named operation and its ancestors make to the balance.
// A plain write, such as one that funds the account, isn't part of the payment.
func getAncestorBalanceSign(model executor.ServiceModel, name string) int64 {
	var signSum int64
	for ; name != ""; name = model.GetOperation(name).ParentName {
		if ancestor := model.GetOperation(name); ancestor.Kind != history.OperationWrite {
			signSum += ancestor.Baseline.BalanceSign
		}
	}
	return int64(cmp.Compare(signSum, 0))
}

// listAllowedBalanceSigns returns the signs that an operation's change of the balance may have.
// A payment moves the balance once, at its authorization or its capture, and a refund or void reverses that change.
func listAllowedBalanceSigns(spec *target.Operation, ancestorSign int64) []int64 {
	expectation, kind := spec.Expectation, spec.Kind
	switch {
	case expectation.BalanceSign != nil:
		return []int64{*expectation.BalanceSign}
	case expectation.Balance.IsUnchecked:
	case ancestorSign != 0 && (kind == history.OperationRefund || kind == history.OperationVoid):
		return []int64{-ancestorSign}
	case ancestorSign != 0 && kind == history.OperationCapture, kind == history.OperationVoid:
		return []int64{0}
	case ancestorSign == 0 && (kind == history.OperationPay || kind == history.OperationCapture), kind.SendsMoney():
		return []int64{1, -1}
	}
	return []int64{1, -1, 0}
}

func validateBalanceChange(t *target.Target, spec *target.Operation, operation *history.Operation, ancestorSign, balanceDelta int64) error {
	formatAmount := func(minorUnits int64) string {
		return money.FormatAmount(minorUnits, operation.Currency, t.Amount.DecimalDigits)
	}
	requestedAmount, sign, periodCount := operation.GetMovedAmount(), int64(cmp.Compare(balanceDelta, 0)), int64(spec.PeriodCount)
	request := "the request"
	if requestedAmount != 0 {
		request += " for " + formatAmount(requestedAmount)
	}
	amountPerPeriod, isKnown := money.ApplyRule(spec.Expectation.Balance, requestedAmount)
	allowedSigns := listAllowedBalanceSigns(spec, ancestorSign)
	switch isAllowedSign := slices.Contains(allowedSigns, sign); {
	case !isAllowedSign && sign == 0:
		return newMismatchError(spec, "balance: unchanged", "%s left the balance unchanged", request)
	case !isAllowedSign:
		return newMismatchError(spec, "balance: "+target.GetBalanceKeyword(sign), "%s changed the balance by %s; expected: %s",
			request, formatAmount(balanceDelta), target.GetBalanceKeyword(allowedSigns[0]))
	case isKnown && sign != 0 && sign*balanceDelta != amountPerPeriod*periodCount:
		return newAmountError(spec, "balance", amountDifference{requestedAmount: requestedAmount, actualAmount: sign * balanceDelta / periodCount},
			fmt.Sprintf("%s changed the balance by %s instead of %s", request, formatAmount(balanceDelta), formatAmount(sign*amountPerPeriod*periodCount)))
	}
	return nil
}
