package target

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/idempotency"
)

// Expectation holds the declared differences between an operation's request and its results.
type Expectation struct {
	history.Expectation
	// BalanceSign is the sign of the operation's change to the balance, and RecordCount the number of records
	// that it adds. Each is nil if it isn't declared.
	BalanceSign *int64
	RecordCount *int
}

// balanceKeywords are the target file's names for the signs -1, 0 and 1.
var balanceKeywords = []string{"debit", "unchanged", "credit"}

// GetBalanceKeyword returns the name of the sign of a balance change.
func GetBalanceKeyword(sign int64) string { return balanceKeywords[sign+1] }

// hasOrderAmount reports whether an `order` call sends ${amount} or saves it.
func (t *Target) hasOrderAmount() bool {
	return slices.Contains(listSavedNames(t.OrderCalls), "amount") ||
		slices.ContainsFunc(t.OrderCalls, func(call SetupCall) bool { return call.Request.HasPlaceholder("amount") })
}

// HasKnownAmount reports whether operation, one of its ancestors or an `order` call determines the operation's amount.
func (t *Target) HasKnownAmount(operation *Operation) bool {
	for ; operation != nil; operation = t.FindOperation(operation.ParentName) {
		if operation.Request.HasPlaceholder("amount") {
			return true
		}
	}
	return t.hasOrderAmount()
}

// GetOrderCurrency returns the first literal currency code in the `order` calls, or "".
func (t *Target) GetOrderCurrency() string {
	for _, call := range t.OrderCalls {
		if code := (idempotency.KeyedRequest{Request: call.Request}).GetCurrency(""); code != "" {
			return code
		}
	}
	return ""
}

// ChangesProviderAmounts reports whether any operation declares a provider amount other than the requested amount.
func (t *Target) ChangesProviderAmounts() bool {
	return slices.ContainsFunc(t.Operations, func(operation Operation) bool {
		return operation.Expectation.Provider.ChangesAmount() || operation.Expectation.Hold.ChangesAmount()
	})
}
