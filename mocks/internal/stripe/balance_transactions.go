package stripe

import "cmp"

// balanceTransaction is a change of the account's balance. It has no fee, and is available at once.
type balanceTransaction struct {
	moneyObject
	AvailableOn       int64  `json:"available_on"`
	Net               int64  `json:"net"`
	ReportingCategory string `json:"reporting_category"`
	Source            string `json:"source"`
	Type              string `json:"type"`
}

// reportingCategories holds the types whose category has another name.
var reportingCategories = map[string]string{"adjustment": "dispute", "transfer_refund": "transfer_reversal", "payout_failure": "payout_reversal", "payout_cancel": "payout_reversal"}

func (t *balanceTransaction) matchesFilters(params formParams) bool {
	return params.matchesFilter("source", nullString(t.Source)) && params.matchesFilter("type", nullString(t.Type)) &&
		params.matchesFilter("currency", nullString(t.Currency))
}

// addBalanceTransaction returns the id of a new transaction of source. amount is negative for a withdrawal.
func (m *mock) addBalanceTransaction(transactionType string, source *moneyObject, amount int64) nullString {
	transaction := &balanceTransaction{
		moneyObject: moneyObject{m.newAPIObject("balance_transaction", generateID("txn_"), nil, source.origin), amount, source.Currency},
		Net:         amount, ReportingCategory: cmp.Or(reportingCategories[transactionType], transactionType), Source: source.ID, Type: transactionType,
	}
	transaction.AvailableOn = transaction.Created
	addObject(m, &m.balanceTransactions, transaction)
	return nullString(transaction.ID)
}
