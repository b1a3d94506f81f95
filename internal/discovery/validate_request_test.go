package discovery

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/target"
)

func TestValidateBalanceChangeFollowsThePayment(t *testing.T) {
	for _, testCase := range []struct {
		kind                       history.OperationKind
		ancestorSign, balanceDelta int64
		expectedError              string
	}{
		{history.OperationPay, 0, -2000, ""},
		{history.OperationPay, 0, 0, "balance: unchanged"},
		{history.OperationPay, 0, -2030, "by -20.30 EUR instead of -20.00 EUR"},
		{history.OperationAuthorize, 0, 0, ""},
		{history.OperationCapture, 0, 0, "balance: unchanged"},
		{history.OperationCapture, -1, 0, ""},
		{history.OperationCapture, -1, -2000, "expected: unchanged"},
		{history.OperationRefund, 1, -2000, ""},
		{history.OperationRefund, 1, 2000, "expected: debit"},
		{history.OperationRefund, 1, 0, "balance: unchanged"},
		{history.OperationVoid, -1, 2000, ""},
		{history.OperationVoid, -1, 4000, "balance: {rate: 2}"},
		{history.OperationVoid, 0, 2000, "balance: credit"},
	} {
		operation := history.Operation{Kind: testCase.kind, Currency: "EUR", Amount: 2000}
		if testCase.kind == history.OperationVoid {
			operation.Amount, operation.ParentAmount = 0, 2000
		}
		err := validateBalanceChange(parseTarget(t), &target.Operation{Kind: testCase.kind, PeriodCount: 1}, &operation, testCase.ancestorSign, testCase.balanceDelta)
		if testCase.expectedError == "" {
			assert.NoError(t, err, "%+v", testCase)
		} else {
			assert.ErrorContains(t, err, testCase.expectedError, "%+v", testCase)
		}
	}
}

func TestValidateEffectKindsRejectsARefundThatCharges(t *testing.T) {
	parsedTarget, run := parseTarget(t), newPaymentRun("payment-1")
	assert.NoError(t, validateEffectKinds(parsedTarget, parsedTarget.FindOperation("pay"), run))
	assert.ErrorContains(t, validateEffectKinds(parsedTarget, parsedTarget.FindOperation("refund"), run), "the refund charged the customer 20.00")
}

func TestSuggestRuleReproducesTheActualAmount(t *testing.T) {
	for difference, expected := range map[amountDifference]string{
		{2016, 2177, "USD"}: "{rate: 1.08, currency: USD}",
		{2016, 20, ""}:      "{rate: 0.01}",
		{2016, 1986, ""}:    "{fixed: -30}   # or {percent: -1.5}, or a fee with both keys",
		{0, 999, ""}:        "{equals: 999}",
		{0, 999, "USD"}:     "{currency: USD}",
	} {
		rule, hint := difference.suggestRule()
		assert.Equal(t, expected, rule+hint)
	}
}
