package validation

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

const (
	maxExcerptBytes = 400
	// maxMessageCount bounds the provider calls and events that are shown for one operation.
	maxMessageCount = 12
)

// printer redacts and escapes all that it writes.
type printer struct {
	io.Writer
	target *target.Target
}

func (p printer) printLine(format string, arguments ...any) {
	fmt.Fprintln(p, strings.TrimRight(timeline.EscapeText(p.target.GetRedactor().RedactText(fmt.Sprintf(format, arguments...))), " "))
}

func (p printer) printFact(label, format string, arguments ...any) {
	p.printLine("  %-12s %s", label, fmt.Sprintf(format, arguments...))
}

// buildExcerpt redacts body before it truncates it, and joins its lines.
func (p printer) buildExcerpt(body []byte) string {
	return strings.Join(strings.Fields(p.target.GetRedactor().RedactHead(string(body), maxExcerptBytes)), " ")
}

func (p printer) formatAmount(minorUnits int64, currency string) string {
	return money.FormatAmount(minorUnits, currency, p.target.Amount.DecimalDigits)
}

func (p printer) printRequest(label string, wire template.RenderedRequest) {
	p.printFact(label, "%s %s %s", wire.Method, p.buildExcerpt([]byte(wire.RequestURI)), p.buildExcerpt(wire.Body))
	for _, name := range slices.Sorted(maps.Keys(wire.Header)) {
		if name != "Content-Type" {
			p.printFact("", "%s: %s", name, p.buildExcerpt([]byte(wire.Header.Get(name))))
		}
	}
}

func (p printer) formatResponse(response client.Response) string {
	switch location := response.Header.Get("Location"); {
	case response.StatusCode == 0:
		return "no response"
	case response.StatusCode/100 == 3 && location != "":
		return fmt.Sprintf("%d to %s", response.StatusCode, p.buildExcerpt([]byte(location)))
	case !response.IsError && response.Doc.IsZero() && strings.Contains(response.Header.Get("Content-Type"), "html"):
		return fmt.Sprintf("%d, an HTML page of %d bytes", response.StatusCode, len(response.Body))
	}
	return fmt.Sprintf("%d %s", response.StatusCode, p.buildExcerpt(response.Body))
}

func (p printer) printCalls(calls []client.Call) {
	for i, call := range calls {
		if i == 0 || call.Section != calls[i-1].Section {
			p.printLine("%s", call.Section)
		}
		// A check never shows these responses, so the redactor lacks a credential that none of them saves, such as a refresh token.
		for _, field := range infer.ListDocumentFields(call.Response.Doc) {
			if redact.IsCredential(field.Name, field.Value) {
				p.target.GetRedactor().AddSecret(field.Value)
			}
		}
		p.printRequest("request", call.Wire)
		p.printFact("response", "%s", p.formatResponse(call.Response))
		for j, value := range call.Values {
			p.printFact("saved", "${%s} = %s", call.SavedValues[j].Name, p.buildExcerpt([]byte(value.String())))
		}
	}
}

// PrintTranscript writes the calls that create an order, and what each operation has sent, received and caused.
func (r *Recorder) PrintTranscript(w io.Writer) {
	p := printer{w, r.target}
	p.printCalls(r.setupCalls)
	for i, operation := range r.listOperationRuns() {
		if hasOrder := len(operation.History.Orders) > 0; i == 0 || !hasOrder {
			p.printCalls(operation.orderCalls)
		}
		if p.printLine("operations.%s", operation.spec.Name); len(operation.listAttempts()) == 0 {
			p.printFact("request", "not sent")
			continue
		}
		p.printExchange(operation)
		p.printMessages(operation)
		p.printLedger(operation)
		p.printRecords(operation.getLastLookup(), operation.Lookup.Document)
		p.printSideEffects(operation.History)
	}
}

// classDescriptions are the meanings of the classes whose stored name is not self-explanatory.
var classDescriptions = map[history.ResponseClass]string{
	history.Accepted: "accepted, with the outcome pending", history.NoResponse: "no response",
	history.ServerError: "a server error", history.UnspecifiedError: "an unspecified error",
}

func (p printer) printExchange(o operationRun) {
	trace, operation, attempts := o.Traces[o.index], o.History.Operations[o.index], o.listAttempts()
	p.printRequest("request", trace.Wire)
	p.printFact("response", "%s", p.formatResponse(trace.FirstResponse))
	description, isDescribed := classDescriptions[attempts[0].Class]
	if !isDescribed {
		description = string(attempts[0].Class)
	}
	p.printFact("read as", "%s", description)
	if trace.ReplayResponse.StatusCode != 0 {
		p.printFact("sent again", "%s", p.formatResponse(trace.ReplayResponse))
	}
	switch id, path := o.findID(); {
	case !o.isAcknowledged():
	case id == "":
		p.printFact("id", "none in the response")
	case path.IsZero():
		p.printFact("id", "%s, in the redirect", p.buildExcerpt([]byte(id)))
	default:
		p.printFact("id", "%s, at %s", p.buildExcerpt([]byte(id)), path)
	}
	if amount := operation.GetMovedAmount(); amount != 0 {
		p.printFact("amount", "%s", p.formatAmount(amount, operation.Currency))
	} else {
		p.printFact("amount", "unknown")
	}
}

func (p printer) printMessages(o operationRun) {
	startTime, messageCount := o.listAttempts()[0].Start, 0
	for _, m := range o.History.Messages {
		if m.Start < startTime || m.Role == history.Store {
			continue
		} else if messageCount++; messageCount > maxMessageCount {
			p.printFact("", "and more messages")
			break
		}
		if m.Role == history.Webhook && m.Call != nil && m.Call.EventType != "" {
			m.Request = m.Call.EventType
		}
		if m.RequestLine == "" {
			m.RequestLine = m.Name
		}
		p.printFact(string(m.Role), "%s %s → %s", m.RequestLine, timeline.TruncateText(m.Request, maxExcerptBytes/2), timeline.TruncateText(strings.Join(strings.Fields(m.Response), " "), maxExcerptBytes/4))
	}
}

func (p printer) printLedger(o operationRun) {
	effects := o.listEffects()
	if len(p.target.Providers) == 0 {
		p.printFact("ledger", "not observed")
	} else if len(effects) == 0 {
		p.printFact("ledger", "no entry")
	}
	for _, effect := range effects {
		key := "no idempotency key"
		if effect.Key != "" {
			key = "key " + effect.Key
		}
		p.printFact("ledger", "%s of %s at %s: %s, %s", effect.Kind, p.formatAmount(effect.Amount, effect.Currency), effect.Provider, effect.State, key)
	}
	if balance := o.History.Balance; balance != nil {
		p.printFact("balance", "%s before the order, %s after", p.formatAmount(balance.Before, ""), p.formatAmount(balance.After, ""))
	}
}

func (p printer) printRecords(lookup history.LookupResult, document template.Document) {
	switch {
	case p.target.Lookup == nil:
		p.printFact("record", "not observed")
	case lookup.Error != "":
		p.printFact("lookup", "%s", lookup.Error)
	case !document.IsZero():
		p.printFact("lookup", "%s → %s", p.target.Lookup.Describe(), p.buildExcerpt(document.MarshalCanonical()))
	}
	if p.target.Lookup != nil && len(lookup.Records) == 0 {
		p.printFact("record", "none")
	}
	for _, record := range lookup.Records[:min(len(lookup.Records), maxMessageCount)] {
		parts := []string{fmt.Sprintf("id %q", record.ID)}
		if record.State != history.RecordListed {
			parts = append(parts, fmt.Sprintf("status %q (%s)", record.Status, record.State))
		}
		for i, amount := range []*int64{record.Amount, record.CapturedAmount, record.RefundedAmount} {
			if amount != nil {
				parts = append(parts, []string{"amount ", "captured ", "refunded "}[i]+p.formatAmount(*amount, ""))
			}
		}
		p.printFact("record", "%s", strings.Join(parts, ", "))
	}
}

func (p printer) printSideEffects(h *history.History) {
	for _, result := range h.SideEffects {
		details := result.Error
		if len(result.Items) > 0 {
			details = result.Items[0].Excerpt
		}
		p.printFact("side effect", "%s: %d %s", result.Name, len(result.Items), details)
	}
}
