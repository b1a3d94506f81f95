package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

func (b *builder) addAttempts() {
	isSent := map[int]bool{}
	for i, a := range b.history.Attempts {
		o := b.history.Operations[a.Operation]
		requestReference, responseReference := Reference{AttemptRequest, i}, Reference{AttemptResponse, i}
		if !b.includesOrder(o.Order) && !b.isAnyCited(requestReference, responseReference) {
			continue
		}
		clientExchange := exchange{
			sourceLane: clientLane, destinationLane: b.getServiceLane(a.Instance), serviceLane: b.getServiceLane(a.Instance),
			startTime: a.Start, endTime: a.End, requestExcerpt: formatAttemptRequest(a, o), responseExcerpt: formatAttemptResponse(a),
			requestReference: requestReference, responseReference: responseReference,
			requestText: describeOperation(b.history, a.Operation, b.formatRequestedAmount(o)), responseText: b.formatResponse(a),
			isEvidence:  slices.Contains(b.finding.Attempts, i),
			activations: b.listActivations(true, i), hasNoResponse: a.Class == history.NoResponse,
		}
		if o.Baseline.IsPublished {
			b.setPublishDetails(&clientExchange, a)
		}
		if isSent[a.Operation] {
			clientExchange.requestText += " again"
		}
		isSent[a.Operation] = true
		if b.overlapsOtherOperation(i) && !clientExchange.hasNoResponse {
			clientExchange.responseText += ", to " + cmp.Or(o.Key, o.Name)
		}
		b.addExchange(clientExchange)
	}
}

func formatAttemptRequest(a history.Attempt, o history.Operation) string {
	if o.KeyValue == "" {
		return a.Request
	}
	return a.Request + "\nkey: " + o.KeyValue
}

func formatAttemptResponse(a history.Attempt) string {
	if a.Class == history.NoResponse {
		return a.Response
	}
	return strconv.Itoa(a.Status) + " " + a.Response
}

// formatRequestedAmount returns the amount of o if the finding compares amounts or the order's operations differ in it, and otherwise "".
func (b *builder) formatRequestedAmount(o history.Operation) string {
	comparesAmounts := b.finding.Property == properties.BooksAgree || b.finding.Property == properties.WithinLimits || b.finding.Rule == properties.RuleBalance
	hasOtherAmount := slices.ContainsFunc(b.history.Operations, func(other history.Operation) bool {
		return other.Order == o.Order && other.Amount != 0 && other.Amount != o.Amount
	})
	if o.Amount == 0 || !comparesAmounts && !hasOtherAmount {
		return ""
	}
	return b.formatAmount(o.Amount, o.Currency, o.Order)
}

// overlapsOtherOperation reports whether another operation was in flight during the attempt at attemptIndex,
// in which case the response requires a label.
func (b *builder) overlapsOtherOperation(attemptIndex int) bool {
	a := b.history.Attempts[attemptIndex]
	return slices.ContainsFunc(b.history.Attempts, func(other history.Attempt) bool {
		return other.Operation != a.Operation && other.Start < a.End && a.Start < other.End && b.includesOrder(b.history.Operations[other.Operation].Order)
	})
}

// describeOperation formats the fields that distinguish an operation from the others in h: "pay A, key k1".
func describeOperation(h *history.History, operationIndex int, formattedAmount string) string {
	o := h.Operations[operationIndex]
	order := h.Orders[o.Order]
	parts := []string{strings.TrimSpace(o.Name + " " + order.Name + " " + formattedAmount)}
	if o.ChangedField != "" {
		parts = append(parts, "another "+o.ChangedField)
	}
	if order.Caller > 0 {
		parts = append(parts, fmt.Sprintf("as caller %d", order.Caller+1))
	}
	if o.Key != "" {
		parts = append(parts, "key "+o.Key)
	}
	return EscapeText(strings.Join(parts, ", "))
}

func trimCurrency(formattedAmount string) string {
	number, _, _ := strings.Cut(formattedAmount, " ")
	return number
}

// formatResponse formats the response to an attempt: "201, id r1".
func (aliases *Aliases) formatResponse(a history.Attempt) string {
	if a.Class == history.NoResponse {
		return "no response"
	}
	text := strconv.Itoa(a.Status)
	switch a.Class {
	case history.Accepted, history.Failed, history.Mismatch, history.Busy, history.Duplicate, history.Refused, history.UnspecifiedError:
		text += " " + string(a.Class)
	}
	if a.ID != "" {
		text += ", id " + TruncateText(aliases.getIDAlias(a.ID), 24)
	}
	if a.IsReplayed {
		text += ", replayed"
	}
	return text
}

// addLookups adds a line for each change in an order's records, unless the finding doesn't depend on the records.
func (b *builder) addLookups() {
	dependsOnRecords := true
	switch b.finding.Property {
	case properties.NoDoubleCapture, properties.NoDoubleEffect:
		dependsOnRecords = b.finding.Rule == "records"
	case properties.MismatchRejected, properties.DistinctKeys, properties.StableReplay, properties.PoliteRetries, properties.NoSecretsLogged:
		dependsOnRecords = false
	}
	lastLineByOrder := map[int]int{}
	for i, lookup := range b.history.Lookups {
		reference := Reference{LookupResult, i}
		// A lookup that was skipped has no time.
		if !dependsOnRecords && !b.isAnyCited(reference) || !b.includesOrder(lookup.Order) || lookup.IsIncomplete && lookup.End == 0 {
			continue
		}
		text := "lookup " + b.history.Orders[lookup.Order].Name + ": " + b.formatRecords(b.history, lookup)
		if lastLineIndex, ok := lastLineByOrder[lookup.Order]; ok && b.lines[lastLineIndex].Text == text {
			b.lines[lastLineIndex].references = append(b.lines[lastLineIndex].references, reference)
			continue
		}
		lastLineByOrder[lookup.Order] = len(b.lines)
		b.addLine(Line{Kind: Response, From: b.getServiceLane(0), To: clientLane, Text: text, ResponseExcerpt: lookup.Error, timestamp: lookup.End, references: []Reference{reference}})
	}
}

// formatRecords formats the result of a lookup: "r1 succeeded, amount 20.00; r2 pending, amount 20.00".
func (aliases *Aliases) formatRecords(h *history.History, lookup history.LookupResult) string {
	if lookup.Error != "" {
		return "can't be read"
	}
	var records []string
	for _, r := range lookup.Records {
		text := strings.TrimSpace(aliases.getIDAlias(r.ID) + " " + TruncateText(EscapeText(cmp.Or(r.Status, string(r.State))), 40))
		appendAmount := func(fieldName string, amount *int64) {
			if amount != nil {
				text += ", " + fieldName + " " + trimCurrency(formatCallAmount(h, history.Call{Amount: *amount}, lookup.Order))
			}
		}
		appendAmount("amount", r.Amount)
		appendAmount("captured", r.CapturedAmount)
		appendAmount("refunded", r.RefundedAmount)
		records = append(records, text)
	}
	return cmp.Or(strings.Join(records, "; "), "no record")
}
