package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/properties"
)

// Comparison holds the client's responses, the service's records and the provider's ledger, for display side by side.
type Comparison struct {
	Responses, Records, Ledger []Row
	// HasLedger distinguishes an empty ledger from a target without a provider.
	HasLedger bool
}

// Row is one operation, order or effect, and its outcome. Its strings are escaped for printing.
type Row struct {
	Subject, Outcome string
	IsEvidence       bool
}

// BuildComparison returns the comparison for the orders of f. It is empty if h is nil.
func BuildComparison(h *history.History, f properties.Finding) Comparison {
	if h == nil {
		return Comparison{}
	}
	aliases := NewAliases(h)
	comparison := Comparison{HasLedger: h.Settings.HasLedger}
	for i, o := range h.Operations {
		if includesOrder(h, f, o.Order) {
			formattedAmount := ""
			if o.Amount != 0 {
				formattedAmount = formatCallAmount(h, history.Call{Amount: o.Amount, Currency: o.Currency}, o.Order)
			}
			comparison.Responses = append(comparison.Responses, Row{Subject: describeOperation(h, i, formattedAmount), Outcome: aliases.formatResponses(h, i)})
		}
	}
	for i, order := range h.Orders {
		for _, lookup := range slices.Backward(h.Lookups) {
			if lookup.Order == i && includesOrder(h, f, i) {
				comparison.Records = append(comparison.Records, Row{Subject: "order " + EscapeText(order.Name), Outcome: aliases.formatRecords(h, lookup)})
				break
			}
		}
	}
	for i, e := range h.Effects {
		if includesOrder(h, f, e.Order) {
			subject := aliases.formatCall(e.Call, formatCallAmount(h, e.Call, e.Order))
			comparison.Ledger = append(comparison.Ledger, Row{EscapeText(subject), EscapeText(string(e.State)), slices.Contains(f.Effects, i)})
		}
	}
	return comparison
}

// formatResponses formats the responses to an operation, with a repeat count for consecutive duplicates:
// "502 → 409 busy ×14 → 201".
func (aliases *Aliases) formatResponses(h *history.History, operationIndex int) string {
	const maxResponses = 6
	var texts []string
	var repeatCounts []int
	for _, a := range sortAttemptsByEnd(h) {
		if a.Operation != operationIndex {
			continue
		}
		if text := aliases.formatResponse(a); len(texts) == 0 || texts[len(texts)-1] != text {
			texts, repeatCounts = append(texts, text), append(repeatCounts, 0)
		}
		repeatCounts[len(repeatCounts)-1]++
	}
	for i, repeatCount := range repeatCounts {
		if repeatCount > 1 {
			texts[i] += fmt.Sprintf(" ×%d", repeatCount)
		}
	}
	if len(texts) > maxResponses {
		texts = slices.Replace(texts, maxResponses/2, len(texts)-maxResponses/2, "…")
	}
	return strings.Join(texts, " → ")
}

// formatCallAmount formats the call's amount in its currency, which defaults to the order's.
func formatCallAmount(h *history.History, call history.Call, order int) string {
	if call.Currency == "" && order != history.Unattributed {
		call.Currency = h.Orders[order].Currency
	}
	return money.FormatAmount(call.Amount, call.Currency, h.Settings.DecimalDigits)
}
