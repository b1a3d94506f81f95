package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/properties"
)

// maxListedAmounts is the number of alternative amounts that a row lists.
const maxListedAmounts = 4

// BuildBalanceRows returns the calculation of the expected balance, for all orders of h. It is nil unless f is about the balance.
func BuildBalanceRows(h *history.History, f properties.Finding) []Row {
	if h == nil || f.Rule != properties.RuleBalance && f.Rule != properties.RuleRepeatedDispute {
		return nil
	}
	h = properties.SelectAccountView(h, f.Account)
	calculation, isKnown := properties.CalculateBalance(h)
	if !isKnown {
		return nil
	}
	formatAmount := func(amount int64) string {
		return money.FormatAmount(amount, h.Orders[0].Currency, h.Settings.DecimalDigits)
	}
	formatChange := func(amount int64) string {
		if amount > 0 {
			return "+" + trimCurrency(formatAmount(amount))
		}
		return trimCurrency(formatAmount(amount))
	}
	rows := []Row{{Subject: "before", Outcome: formatAmount(h.Balance.Before)}}
	for _, term := range calculation.Terms {
		subject := describeOperation(h, term.Operation, "")
		if h.Operations[term.Operation].IsProbe {
			subject += ", after the faults"
		}
		rows = append(rows, Row{Subject: subject, Outcome: formatAlternatives(term.AllowedChanges, formatChange)})
	}
	expectedText := formatAlternatives(calculation.ExpectedBalances[:min(len(calculation.ExpectedBalances), maxListedAmounts)], formatAmount)
	if len(calculation.ExpectedBalances) > maxListedAmounts {
		expectedText += fmt.Sprintf(", the nearest of %d sums", len(calculation.ExpectedBalances))
	}
	rows = append(rows,
		Row{Subject: "expected", Outcome: expectedText},
		Row{Subject: "after", Outcome: fmt.Sprintf("%s, a difference of %s", formatAmount(h.Balance.After), formatChange(h.Balance.After-calculation.ExpectedBalances[0]))})
	for _, account := range h.Accounts {
		if f.Account == nil && !account.IsReserved && len(properties.ListAccountViews(h)) > 1 {
			rows = append(rows, Row{Subject: "change of " + EscapeText(account.Name), Outcome: formatChange(account.After - account.Before)})
		}
	}
	return rows
}

func formatAlternatives(amounts []int64, formatAmount func(int64) string) string {
	var texts []string
	for _, amount := range slices.Sorted(slices.Values(amounts)) {
		texts = append(texts, EscapeText(formatAmount(amount)))
	}
	return strings.Join(texts, " or ")
}
